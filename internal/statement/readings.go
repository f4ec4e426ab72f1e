package statement

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"bankbalance/internal/statement/bank"
	"bankbalance/internal/statement/detect"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/reconcile"
	"bankbalance/internal/statement/table"
)

// mostTries bounds how often one file is read to find the readings of its doubts.
const mostTries = 24

// A source is a file's rows, with what the user has said of them.
type source struct {
	Options
	tables []*table.Table
	tries  int
}

// A Reading is one way to read a file.
type Reading struct {
	Flags string // those that choose it
	If    []string
	added format.Format
	file  *File // nil if it was not tried
}

// A Refusal lists the readings between which a file does not decide.
type Refusal struct {
	Reason   error
	Readings []Reading
}

func (r *Refusal) Error() string {
	lines := []string{r.Reason.Error() + ". Pass"}
	for _, reading := range r.Readings {
		line := fmt.Sprintf("%s if %s", reading.Flags, strings.Join(reading.If, " and "))
		if f := reading.file; f != nil {
			line += fmt.Sprintf(" (rows %d, in %s, out %s", f.Rows, f.In, f.Out)
			if f.First.Valid() {
				line += fmt.Sprintf(", %.10s to %.10s", f.First, f.Last)
			}
			line += ")"
		}
		lines = append(lines, line)
	}
	return lines[0] + " " + strings.Join(lines[1:], "; or ")
}

func check(content *io.SectionReader, options Options) (*File, error) {
	encoding, err := options.Format.Encoding.Find()
	if err != nil {
		return nil, err
	}
	if content.Size() == 0 {
		return nil, errors.New("the file is empty")
	}
	text, stated := table.File{Bytes: content, Encoding: encoding}, options.Format
	own, err := bank.Read(text, stated.Columns.Has(format.BalanceRole))
	if err != nil {
		return nil, err
	}
	if own != nil {
		file, err := (&source{Options: options, tables: []*table.Table{own.Table}}).settle(own.Format.With(stated))
		if err == nil {
			file.Opening, file.Closing = own.Opening, own.Closing
		}
		return file, err
	}
	tables, err := table.Open(text, stated.Sheet, stated.Separator)
	if err != nil {
		return nil, err
	}
	commands, err := readCommands(tables, options.Account)
	switch {
	case err != nil:
		return nil, err
	case commands != nil:
		return &File{Rows: len(commands), Commands: commands}, nil
	}
	return (&source{Options: options, tables: tables}).settle(stated)
}

// settle returns the file if it has one reading, and otherwise a *Refusal that lists them.
func (s *source) settle(stated format.Format) (*File, error) {
	readings, reason := s.explore(stated)
	switch {
	case reason == nil:
		return readings[0].file, nil
	case len(readings) == 0:
		return nil, reason
	}
	closeAll(readings)
	return nil, &Refusal{reason, readings}
}

// explore reads the file, and meets a doubt by trying each of its answers just as the user would. Without an error
// it returns one reading: there was no doubt, or the running balance refutes all other answers, or all give the same.
func (s *source) explore(stated format.Format) (readings []Reading, reason error) {
	s.tries++
	if s.tries > mostTries {
		return []Reading{{}}, nil
	}
	file, err := s.read(stated)
	doubt, inDoubt := errors.AsType[*format.Doubt](err)
	if err == nil {
		return []Reading{{file: file}}, nil
	} else if !inDoubt {
		return nil, err
	}
	var failures []error
	proven := len(doubt.Answers) > 1
	for _, answer := range doubt.Answers {
		found, err := s.explore(stated.With(answer.Format))
		proven = proven && (err == nil || errors.Is(err, reconcile.ErrGap))
		if len(found) == 0 {
			failures = append(failures, err)
		}
		for _, reading := range found {
			reading.added, reading.If = answer.With(reading.added), append([]string{answer.If}, reading.If...)
			reading.Flags = reading.added.Flags()
			readings = append(readings, reading)
		}
	}
	differs := func(other Reading) bool { return other.file == nil || other.file.digest != readings[0].file.digest }
	switch {
	case len(failures) > 1 && len(readings) == 0 && failures[0].Error() == failures[1].Error():
		return nil, failures[0] // it has nothing to do with the doubt
	case len(readings) == 0:
		return nil, fmt.Errorf("%w; and if %s, %w", doubt.Reason, doubt.Answers[0].If, failures[0])
	case !proven || slices.ContainsFunc(readings, differs):
		return readings, doubt.Reason
	}
	closeAll(readings[1:])
	return []Reading{{file: readings[0].file}}, nil
}

func closeAll(readings []Reading) {
	for _, reading := range readings {
		if reading.file != nil {
			reading.file.Close()
		}
	}
}

// read takes the steps after the first: detect, and then apply and reconcile.
func (s *source) read(stated format.Format) (*File, error) {
	proposal, err := detect.Propose(s.tables, stated, s.Account)
	if err != nil {
		return nil, err
	}
	var first error
	for _, plan := range append([]*format.Plan{proposal.Plan}, proposal.Repairs...) {
		file := &File{source: s.Source}
		err := file.fill(plan, proposal.Claims)
		if err == nil {
			err = file.checkIDs(proposal.Records || stated.Columns.Has(format.IDRole))
		}
		if err == nil {
			return file, nil
		}
		file.Close()
		if _, inDoubt := errors.AsType[*format.Doubt](err); first == nil || inDoubt {
			first = err
		}
		if !errors.Is(first, reconcile.ErrGap) {
			break
		}
	}
	if sheet := proposal.Table.Sheet; sheet != "" {
		return nil, fmt.Errorf("sheet %q, %w", sheet, first)
	}
	return nil, first
}
