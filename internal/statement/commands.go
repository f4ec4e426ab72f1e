package statement

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"bankbalance/internal/decode"
	"bankbalance/internal/ledger"
	"bankbalance/internal/mapping"
	"bankbalance/internal/statement/table"
)

// A batch of commands is no bank's export, so nothing about it is detected. Its columns have the names of a
// record's fields, and each row is read as the balancer reads a record.

// maxCommands bounds a batch of commands, which is kept in memory.
const maxCommands = 1_000_000

var errEnough = errors.New("enough rows were read")

// readCommands returns nil unless the file has a column named command, with something in it.
func readCommands(tables []*table.Table, account string) (commands []ledger.Transaction, err error) {
	for _, t := range tables {
		header, line := findCommandHeader(t)
		if header == nil {
			continue
		}
		batch := commandBatch{table: t, header: header, account: account}
		err = t.Scan(func(row *table.Row) error {
			if batch.seenHeader {
				batch.add(row)
			}
			batch.seenHeader = batch.seenHeader || row.Line == line
			return nil
		})
		if err != nil || batch.hasCommand {
			return batch.transactions, errors.Join(err, batch.fault)
		}
	}
	return nil, nil
}

// findCommandHeader returns the names of the columns in small letters, or nil. Titles may stand above them.
func findCommandHeader(t *table.Table) (header []string, line int) {
	const maxTitles = 30
	rows := 0
	_ = t.Scan(func(row *table.Row) error { // a file that cannot be read fails in the next step
		var names []string
		for _, cell := range row.Cells {
			names = append(names, strings.ToLower(cell))
		}
		if slices.Contains(names, "command") && (rows == 0 || slices.Contains(names, "id") || slices.Contains(names, "amount")) {
			header, line = names, row.Line
		}
		if rows++; header != nil || rows > maxTitles {
			return errEnough
		}
		return nil
	})
	return header, line
}

type commandBatch struct {
	table   *table.Table
	header  []string
	account string

	transactions           []ledger.Transaction
	seenHeader, hasCommand bool
	fault                  error // the first; it counts only if the file turns out to have a command
}

func (b *commandBatch) add(row *table.Row) {
	b.hasCommand = b.hasCommand || row.Cell(slices.Index(b.header, "command")) != ""
	if b.fault != nil {
		return
	}
	tx, err := b.read(row)
	if err != nil {
		b.fault = table.LineError(row.Line, "%w. A file with a column named command is read as commands; if the column means something else, rename it", err)
	}
	b.transactions = append(b.transactions, tx)
}

// mayBeThousands is an amount such as 1.000, where semicolons show that the decimal sign may be a comma.
var mayBeThousands = regexp.MustCompile(`^-?[1-9]\d{0,2}\.\d{3}$`)

var partAliases = map[string]int{"account": ledger.NamePart, "date": ledger.TimePart}

func (b *commandBatch) read(row *table.Row) (tx ledger.Transaction, err error) {
	parts, others, err := b.split(row)
	if err != nil {
		return tx, err
	}
	if err := tx.Read(ledger.AccountOf([]byte(b.account), parts[ledger.NamePart]), &parts); err != nil {
		return tx, err
	}
	switch name := parts[ledger.NamePart].Text; {
	case len(b.transactions) == maxCommands:
		return tx, fmt.Errorf("the file has more than %d rows; split it", maxCommands)
	case name != nil && string(name) != string(tx.Account):
		return tx, fmt.Errorf("the row's account is %.60q, but --account is %.60q", name, tx.Account)
	case len(tx.ID) == 0:
		return tx, errors.New("the row has no id, so sending the file again would count it twice")
	case b.table.Separator == ";" && mayBeThousands.Match(parts[ledger.AmountPart].Text):
		return tx, fmt.Errorf("the point in %s may mark thousands: leave it out, or add a 0 if decimals follow it", parts[ledger.AmountPart].Text)
	}
	for _, column := range others {
		shows := func(kind mapping.DoubtKind) bool {
			return mapping.Shows(kind, decode.Path{"json", b.header[column]}, decode.Value{Kind: decode.String, Text: []byte(row.Cells[column])})
		}
		plain := tx.Command == ledger.Plain
		if (plain && shows(mapping.Status)) || (plain && tx.Amount.Sign() > 0 && shows(mapping.Direction)) || (tx.Currency == nil && shows(mapping.OtherCurrency)) {
			return tx, fmt.Errorf("%.60q in the column %.60q would be ignored, though it may change what the row means", row.Cells[column], b.header[column])
		}
	}
	return tx, nil
}

// split returns the parts of a transaction that a row has, and its other columns that are not empty.
func (b *commandBatch) split(row *table.Row) (parts ledger.Parts, others []int, err error) {
	for column, cell := range row.Cells {
		if cell == "" {
			continue
		}
		if column >= len(b.header) || !utf8.ValidString(cell) {
			return parts, nil, fmt.Errorf("%.60q is in no column of the header, or is not UTF-8", cell)
		}
		part, known := partAliases[b.header[column]]
		if !known {
			part = slices.Index(ledger.PartNames[:], b.header[column])
		}
		switch {
		case part < 0:
			others = append(others, column)
		case parts[part].Text != nil:
			return parts, nil, fmt.Errorf("two columns give the %s", ledger.PartNames[part])
		default:
			parts[part] = valueOf(cell, row.Kind(column), part)
		}
	}
	return parts, others, nil
}

func valueOf(cell string, kind table.Kind, part int) decode.Value {
	const workbookDigits = 15 // those after them are noise of binary fractions
	number, err := strconv.ParseFloat(cell, 64)
	switch {
	case kind == table.Nested:
		return decode.Value{Kind: decode.Object, Text: []byte(cell)}
	case kind == table.Exact && part == ledger.TimePart:
		return decode.Value{Kind: decode.Number, Text: []byte(cell)}
	case kind == table.Float && part == ledger.AmountPart && err == nil:
		cell = strconv.FormatFloat(number, 'e', workbookDigits-1, 64)
	}
	return decode.Value{Kind: decode.String, Text: []byte(cell)}
}

func (f *File) eachCommand(visit func(*ledger.Transaction) error) error {
	for i := range f.Commands {
		if err := visit(&f.Commands[i]); err != nil {
			return err
		}
	}
	return nil
}

// HasCommands reports whether one of the files is a batch of commands.
func (files Files) HasCommands() bool {
	return slices.ContainsFunc(files, func(f *File) bool { return f.Commands != nil })
}
