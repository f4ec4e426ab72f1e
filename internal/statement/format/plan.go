package format

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// None is the column of a role that has none.
const None = -1

// A Plan is a format fitted to one table.
type Plan struct {
	Format
	Table      *table.Table
	Account    string       // of every row; if empty, a column has it
	Header     []string     // nil if there is none
	Top        int          // the rows up to and with the header
	Width      int          // the cells in a usual row
	At         [Roles]int   // each role's column, counted from 0
	Described  []int        // the columns that describe a transaction
	Currencies []string     // those that the header names
	Undated    map[int]bool // the lines that may lack a date, because they may prove to be totals
	Skipped    []Skipped    // the rows that are no transactions, in their order
}

// Skipped is a row that does not count, and why.
type Skipped struct {
	Line   int
	Row    int // its place among the rows, from 1: a line of JSON may hold many
	Reason string
}

// Has reports whether a role has a column.
func (p *Plan) Has(r Role) bool { return p.At[r] != None }

// Name is a column's header; empty if it has none.
func (p *Plan) Name(column int) string { return (&table.Row{Cells: p.Header}).Cell(column) }

// Describe names a column in a message.
func (p *Plan) Describe(column int) string {
	if p.Name(column) == "" {
		return strconv.Itoa(column + 1)
	}
	return fmt.Sprintf("%.60q", p.Name(column))
}

// Find returns the column that a header or a number stands for. A header wins over a number.
func (p *Plan) Find(choice string) (column int, found bool) {
	if choice == "" {
		return None, true
	}
	if i := slices.IndexFunc(p.Header, func(name string) bool { return strings.EqualFold(name, choice) }); i >= 0 {
		return i, true
	}
	n, err := strconv.Atoi(choice)
	return n - 1, err == nil && n >= 1 && n <= table.MaxColumns
}

// Saved is the format with every column stated, to be used for the bank's other files.
func (p *Plan) Saved() Format {
	saved := p.With(Format{Separator: p.Table.Separator})
	for role := range Roles {
		column := p.At[role]
		if found, _ := p.Find(p.Name(column)); found == column && !IsUndecoded(p.Name(column)) {
			saved.Columns[role] = p.Name(column)
		} else {
			saved.Columns[role] = strconv.Itoa(column + 1)
		}
	}
	if !p.Has(FeeRole) && !p.Columns.Has(FeeRole) {
		delete(saved.Columns, FeeRole) // a file without fees does not show whether they are taken off
	}
	return saved
}

// ErrEncoding says that text which is needed could not be decoded.
var ErrEncoding = errors.New("the file is not in the encoding assumed; name its own, as in --encoding windows-1252 or --encoding euc-kr")

// IsUndecoded reports whether a cell has bytes that the file's encoding lacks.
func IsUndecoded(cell string) bool {
	return !words.IsASCII(cell) && strings.ContainsRune(cell, utf8.RuneError)
}

// CellError names the line, the cell and its column before a reason that goes on as "is not an amount" does.
func (p *Plan) CellError(r *table.Row, column int, reason error) error {
	if IsUndecoded(r.Cell(column)) {
		reason = fmt.Errorf("cannot be read: %w", ErrEncoding)
	}
	return table.LineError(r.Line, "%.60q in column %s %w", r.Cell(column), p.Describe(column), reason)
}

// MoneyColumn is the column that holds a row's money, or should.
func (p *Plan) MoneyColumn(r *table.Row) int {
	switch {
	case p.Has(AmountRole):
		return p.At[AmountRole]
	case !p.Has(CreditRole) || strings.ContainsAny(r.Cell(p.At[DebitRole]), "123456789"):
		return p.At[DebitRole]
	}
	return p.At[CreditRole]
}

// String lists the choices made, so that a person can see a wrong one.
func (p *Plan) String() string {
	if p.Table.Bank != "" {
		return p.Table.Bank
	}
	var parts []string
	note := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	note(p.Table.Sheet != "", fmt.Sprintf("sheet %q", p.Table.Sheet))
	for role := range Roles {
		note(p.Has(role) && (role != AccountRole || p.Account == ""), role.String()+"="+p.Describe(p.At[role]))
	}
	note(p.DateOrder != "", "dates "+string(p.DateOrder))
	note(p.DecimalMark == ",", "decimal comma")
	note(p.MoneyOut == Positive && p.Has(AmountRole), "money out is positive")
	note(p.Balance == Signs, "signs from the running balance")
	return strings.Join(parts, ", ")
}
