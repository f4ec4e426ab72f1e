package statement

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"bankbalance/internal/ledger"
)

// A spool keeps checked transactions until they are sent, so that what is sent is what was checked
// even if the file changes meanwhile. Past spoolBytes they go to a temporary file.
type spool struct {
	tail    []byte
	file    *os.File
	written int64
}

const spoolBytes = 4 << 20

// A spooled transaction has the id that its file gave it, if any.
type spooled struct {
	ledger.Transaction
	line   int
	idTime ledger.Time
}

func (s *spool) add(e *entry) error {
	start := len(s.tail)
	b := binary.LittleEndian.AppendUint16(s.tail, 0)
	b = binary.AppendVarint(binary.AppendVarint(e.amount.Pack(b), int64(e.time)), int64(e.row.line))
	b = binary.AppendVarint(b, int64(e.idTime-e.time))
	b = append(append(binary.AppendVarint(b, int64(len(e.account))), e.account...), e.id...)
	binary.LittleEndian.PutUint16(b[start:], uint16(len(b)-start-2)) // accounts and ids are bounded
	if s.tail = b; len(b) < spoolBytes {
		return nil
	}
	return s.spill()
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = tempFile(); err != nil {
			return err
		}
	}
	if _, err := s.file.Write(s.tail); err != nil {
		return fmt.Errorf("cannot keep the checked rows; TMPDIR says where they go: %w", err)
	}
	s.written, s.tail = s.written+int64(len(s.tail)), s.tail[:0]
	return nil
}

// tempFile returns a file that only its owner can read, and that is gone however the process ends.
func tempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "producer-")
	if err != nil {
		return nil, fmt.Errorf("a large file needs temporary space; TMPDIR says where: %w", err)
	}
	_ = os.Remove(file.Name()) // Windows refuses while it is open; discard tries again
	return file, nil
}

func discard(file *os.File) {
	if file != nil {
		_ = file.Close() // its content is no longer wanted
		_ = os.Remove(file.Name())
	}
}

// each calls visit with the nth transaction, which is valid until visit returns.
func (s *spool) each(visit func(n int, t *spooled) error) error {
	source := bufio.NewReaderSize(io.MultiReader(io.NewSectionReader(s.file, 0, s.written), bytes.NewReader(s.tail)), readBytes)
	var t spooled
	for n := 0; ; n++ {
		head, err := source.Peek(2)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		record, err := source.Peek(2 + int(binary.LittleEndian.Uint16(head)))
		if err != nil {
			return err
		}
		if err := t.unpack(record[2:]); err != nil {
			return err
		}
		if err := visit(n, &t); err != nil {
			return err
		}
		_, _ = source.Discard(len(record)) // they are in the buffer
	}
}

func (t *spooled) unpack(b []byte) (err error) {
	if t.Amount, b, err = ledger.UnpackAmount(b); err != nil {
		return err
	}
	next := func() int64 {
		value, size := binary.Varint(b)
		b = b[size:]
		return value
	}
	t.Time, t.line = ledger.Time(next()), int(next())
	t.idTime = t.Time + ledger.Time(next())
	size := next()
	t.Account, t.ID = b[:size], b[size:]
	return nil
}
