package table

import (
	"errors"
	"io"
	"strings"
)

// Separators are those that delimited text may have.
var Separators = []string{",", ";", "\t", "|"}

// scanDelimited splits text into rows. encoding/csv cannot take a tab after a closing quotation mark, which
// banks write, without swallowing the cells that follow.
func scanDelimited(source *textReader, separator byte, visit func(*Row) error) error {
	buffer := make([]byte, readBytes)
	row, text := Row{Line: 1}, ""
	for ended := false; !ended; {
		n, err := io.ReadFull(source, buffer)
		text += string(buffer[:n])
		ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if ended {
			text += "\n"
		} else if err != nil {
			return LineError(row.Line, "%w", err)
		}
		for size := row.split(text, separator); size > 0; size = row.split(text, separator) {
			if len(row.Cells) > MaxColumns {
				return LineError(row.Line, "the row has more than %d cells", MaxColumns)
			}
			if err := visit(&row); err != nil {
				return err
			}
			text, row.Line, source.inRow = text[size:], row.Line+row.Breaks+1, 0
		}
	}
	if text != "" {
		return LineError(row.Line, "a quotation mark is left open")
	}
	return nil
}

// split takes the first row of text. It returns the row's size, or 0 if its end is yet to come.
func (r *Row) split(text string, separator byte) (size int) {
	r.Cells, r.Breaks = r.Cells[:0], 0
	for {
		start := skipSpace(text, size, separator)
		if start < len(text) && text[start] == '"' {
			end := r.addQuoted(text, start+1, separator)
			if end < 0 {
				return 0
			}
			size = skipSpace(text, end+1, separator)
		} else {
			for size < len(text) && text[size] != separator && text[size] != '\n' {
				size++
			}
			r.Cells = append(r.Cells, text[start:size])
		}
		if size == len(text) {
			return 0
		}
		size++
		if text[size-1] == '\n' {
			return size
		}
	}
}

func skipSpace(text string, i int, separator byte) int {
	for i < len(text) && text[i] != separator && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	return i
}

// addQuoted takes a cell up to the quotation mark that ends it, and returns the place of that mark, or -1.
// Marks inside the cell should be doubled, but banks also write "Shop "Best"".
func (r *Row) addQuoted(text string, from int, separator byte) int {
	doubled, undoubled := false, false
	for i := from; i < len(text); i++ {
		if text[i] == '\n' {
			r.Breaks++
		}
		if text[i] != '"' {
			continue
		}
		switch next := skipSpace(text, i+1, separator); {
		case next == len(text):
		case text[next] == separator || text[next] == '\n':
			cell := text[from:i]
			if doubled {
				cell = strings.ReplaceAll(cell, `""`, `"`)
			}
			r.Cells = append(r.Cells, cell)
			return i
		case !undoubled && text[i+1] == '"':
			doubled, i = true, i+1
		default:
			undoubled = !undoubled
		}
	}
	return -1
}
