// Package statement turns bank files into transactions, in four steps that each have a package:
//
//  1. table, or bank for the banks' own formats, reads a file into rows.
//  2. detect proposes a format for them.
//  3. format applies it strictly.
//  4. reconcile checks the result against the file's own sums and balances.
//
// A guess may propose how to read money, but only a stated or proven reading counts. This package tries the readings
// that a file leaves open, gives the rows ids, and compares the files of one command.
package statement

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
)

// MaxSourceBytes bounds Options.Source, which is part of every id.
const MaxSourceBytes = 200

// Options say what is known of the files beforehand. The zero value says nothing.
type Options struct {
	Account  string // of every row
	Source   string // the delivery's name, put in front of each id
	Format   format.Format
	Progress func(done, total int64) // in bytes; it starts over with each pass
}

// A Summary says what a file holds and how it was read.
type Summary struct {
	Path             string
	Plan             *format.Plan
	Account          string // of the first row
	Rows, Accounts   int
	In, Out          ledger.Amount  // neither is negative
	Opening, Closing *ledger.Amount // nil unless the file is one account's, and shows them
	First, Last      ledger.Time    // NoTime if no row has a date
	Currency         string         // as the file spells it, if it does
	CurrencyCode     []byte         // as it is sent; empty if the spelling can stand for several, as "$" can
	OwnIDs           int            // rows whose id is in a column
	RepeatedIDs      int            // rows that repeat an earlier one, id and all, and so will not count
	Skipped          []format.Skipped
}

// Check reads the whole of each file, and compares them. Its error names the file, the line, the cell and the remedy.
// The caller closes the Files.
func Check(ctx context.Context, paths []string, options Options) (Files, error) {
	files, err := checkEach(ctx, paths, options)
	if err != nil {
		return nil, err
	}
	if files.HasCommands() {
		if len(files) == 1 {
			return files, nil
		}
		files.Close()
		return nil, errors.New("send a batch of commands by itself")
	}
	if clash := files.compare(); clash != nil {
		files.Close()
		return nil, clash.advise(func(remedy format.Format) bool {
			options := options
			options.Format = options.Format.With(remedy)
			again, err := checkEach(ctx, paths, options)
			if err != nil {
				return false
			}
			defer again.Close()
			return again.compare() == nil
		})
	}
	return files, nil
}

func checkEach(ctx context.Context, paths []string, options Options) (files Files, err error) {
	for _, path := range paths {
		file, err := checkPath(ctx, path, options)
		if err != nil {
			files.Close()
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files, file.Path = append(files, file), path
	}
	return files, nil
}

func checkPath(ctx context.Context, path string, options Options) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content, size := file, info.Size()
	switch {
	case info.IsDir():
		return nil, errors.New("this is a folder; name the files in it")
	case !info.Mode().IsRegular(): // a pipe can be read only once
		content, err = tempFile()
		if err != nil {
			return nil, err
		}
		defer discard(content)
		defer context.AfterFunc(ctx, func() { _ = file.Close() })()
		size, err = io.Copy(content, file)
		if err != nil {
			return nil, err
		}
	}
	watched := readerAt(func(b []byte, offset int64) (int, error) {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if options.Progress != nil {
			options.Progress(offset, size)
		}
		return content.ReadAt(b, offset)
	})
	return check(io.NewSectionReader(watched, 0, size), options)
}

type readerAt func(b []byte, offset int64) (int, error)

func (read readerAt) ReadAt(b []byte, offset int64) (int, error) { return read(b, offset) }
