// Package statement turns bank files into transactions. It reads delimited text, .xlsx workbooks and JSON,
// works out each file's layout and notation, and refuses a file rather than guess about its money.
package statement

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/text/encoding"

	"bankbalance/internal/ledger"
)

// MaxSourceBytes bounds Options.Source, which is part of every id.
const MaxSourceBytes = 200

// Options settle what a file leaves open. The zero value settles nothing.
type Options struct {
	Account     string // of every row
	Source      string // the delivery's name, put in front of each id
	DateOrder   DateOrder
	DecimalMark byte
	Zone        *time.Location    // of times that state none; nil is UTC
	Encoding    encoding.Encoding // of text without a byte-order mark; nil is UTF-8
	Columns     Columns
	Sheet       string
	Progress    func(done, total int64) // in bytes; it starts over with each pass, and any goroutine may call it
}

// A File holds the transactions of a file that has passed every check.
type File struct {
	Summary
	source string
	spool  spool
	turns  []uint32 // see tally.turns
}

// A Summary says what a file holds and how it was read.
type Summary struct {
	Rows, Accounts int
	In, Out        ledger.Amount // neither is negative
	Opening        ledger.Amount // what the running balance of a single account was before its oldest row
	First, Last    ledger.Time   // NoTime if no row has a date
	Currency       string        // as the file spells it, if it does
	Reading        string        // the columns used, and how
	IDColumn       string        // empty if there is none
	OwnIDs         int           // rows whose id is in that column
	RepeatedIDs    int           // rows that repeat an earlier one, id and all, and so will not count
	Skipped        Skipped
}

// Check reads the whole file at path. Its error names the line, the cell and the remedy. The caller closes the File.
func Check(ctx context.Context, path string, options Options) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("this is a folder; name the files in it")
	case info.Mode().IsRegular():
		return check(ctx, io.NewSectionReader(file, 0, info.Size()), &options)
	}
	copied, err := tempFile() // a pipe can be read only once
	if err != nil {
		return nil, err
	}
	defer discard(copied)
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	size, err := io.Copy(copied, file)
	if err != nil {
		return nil, err
	}
	return check(ctx, io.NewSectionReader(copied, 0, size), &options)
}

// A watchedFile reports how far it is read. Once its context has ended it fails, and so does the pass under way.
type watchedFile struct {
	*io.SectionReader
	err      func() error
	progress func(done, total int64)
}

func (f watchedFile) ReadAt(b []byte, offset int64) (int, error) {
	if err := f.err(); err != nil {
		return 0, err
	}
	if f.progress != nil {
		f.progress(offset, f.Size())
	}
	return f.SectionReader.ReadAt(b, offset)
}

func check(ctx context.Context, content *io.SectionReader, options *Options) (*File, error) {
	if content.Size() == 0 {
		return nil, errors.New("the file is empty")
	}
	tables, err := openTables(io.NewSectionReader(watchedFile{content, ctx.Err, options.Progress}, 0, content.Size()), options)
	if err != nil {
		return nil, err
	}
	l, err := findLayout(tables, options)
	if err != nil {
		return nil, err
	}
	file, err := readFile(l, options)
	if err != nil && l.sheet != "" {
		err = fmt.Errorf("sheet %q, %w", l.sheet, err)
	}
	return file, err
}

// Each calls visit with every transaction in the file's order. A transaction is valid until visit returns.
//
// A row without an id of its own gets "time/amount/turn": its epoch milliseconds, its amount, and its turn among
// the account's rows that are equal in both. Balancers remember these for ever, so the form must never change.
func (f *File) Each(visit func(*ledger.Transaction) error) error {
	var id []byte
	return f.spool.each(func(n int, t *spooled) error {
		if id = id[:0]; f.source != "" {
			id = append(append(id, f.source...), ':')
		}
		if id = append(id, t.ID...); len(t.ID) == 0 {
			if t.Time != ledger.NoTime {
				id = strconv.AppendInt(id, int64(t.idTime), 10)
			}
			id = append(t.Amount.Append(append(id, '/')), '/')
			id = strconv.AppendUint(id, uint64(max(f.turns[n], 1)), 10)
		}
		t.ID = id
		return visit(&t.Transaction)
	})
}

// Close frees the temporary space of a large file.
func (f *File) Close() { discard(f.spool.file) }
