package table

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const readBytes = 64 << 10

// A File is bytes that may be text in some encoding.
type File struct {
	Bytes    *io.SectionReader
	Encoding encoding.Encoding // of text without a byte-order mark
}

// Text reads the file from its start, as UTF-8. Bytes that the encoding lacks become U+FFFD.
func (f File) Text() io.Reader {
	raw := bufio.NewReaderSize(io.NewSectionReader(f.Bytes, 0, f.Bytes.Size()), readBytes)
	return transform.NewReader(raw, unicode.BOMOverride(f.Encoding.NewDecoder()))
}

// Start is enough of the text to tell what kind of file it is.
func (f File) Start() ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(f.Text(), 4096))
	return bytes.TrimSpace(start), err
}

// undecoded is f without the check that UTF-8 is valid, for a reader that makes it only on the cells that are used.
func (f File) undecoded() File {
	if f.Encoding == unicode.UTF8 {
		f.Encoding = encoding.Nop
	}
	return f
}

func (f File) open() *textReader { return &textReader{source: f.Text(), limit: MaxLineBytes} }

// A textReader turns every kind of line end into "\n", and bounds what one row may take.
type textReader struct {
	source  io.Reader
	limit   int
	afterCR bool
	inRow   int // bytes read since the caller last set it to 0
}

func (t *textReader) Read(b []byte) (int, error) {
	if t.inRow > t.limit+readBytes {
		return 0, fmt.Errorf("the row is longer than %d MB, or a quotation mark is left open", t.limit>>20)
	}
	n, err := t.source.Read(b)
	t.inRow += n
	if !t.afterCR && bytes.IndexByte(b[:n], '\r') < 0 {
		return n, err
	}
	kept := 0
	for _, c := range b[:n] {
		secondHalf := t.afterCR && c == '\n'
		if t.afterCR = c == '\r'; t.afterCR {
			c = '\n'
		}
		if !secondHalf {
			b[kept] = c
			kept++
		}
	}
	return kept, err
}
