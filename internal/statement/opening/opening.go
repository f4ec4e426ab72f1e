// Package opening reads a table of opening balances. It refuses whatever could be read in two ways.
package opening

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// An Account is one row of the table.
type Account struct {
	Line           int
	Name, Currency string
	Balance        ledger.Amount
}

// A sheet is a table with its header found.
type sheet struct {
	*table.Table
	headerLine              int
	name, balance, currency int // columns; -1 if there is none
	known                   map[int]bool
}

// Read visits the accounts. The decimal mark is "" if the file has to show it.
func Read(file table.File, decimalMark string, visit func(Account) error) error {
	s, err := findSheet(file)
	var mark byte
	if decimalMark != "" {
		mark = decimalMark[0]
	} else if err == nil {
		mark, err = s.findMark()
	}
	if err != nil {
		return err
	}
	var only notation.OneCurrency // of the rows that name none in a column
	return s.scan(func(r *table.Row) error {
		account, err := s.read(r, mark, &only)
		if err != nil {
			return table.LineError(r.Line, "%w", err)
		}
		return visit(account)
	})
}

var errEnough = errors.New("enough has been read")

func findSheet(file table.File) (found *sheet, _ error) {
	tables, err := table.Open(file, "", "")
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		s := &sheet{Table: t}
		if err := t.Scan(s.takeHeader); s.headerLine == 0 {
			if len(tables) == 1 && !errors.Is(err, errEnough) && err != nil {
				return nil, err
			}
			continue
		}
		if found != nil {
			return nil, errors.New("more than one sheet has balances: keep only one")
		}
		found = s
	}
	if found == nil {
		return nil, errors.New("it has no header with the columns name and balance")
	}
	return found, nil
}

// takeHeader passes over a title. The columns count and time are those of `balancer balances`, and are not used.
func (s *sheet) takeHeader(r *table.Row) error {
	const lastHeaderLine = 30
	columns, known := map[string]int{"name": -1, "balance": -1, "currency": -1, "count": -1, "time": -1}, map[int]bool{}
	for i, cell := range r.Cells {
		if label := strings.ToLower(cell); columns[label] < 0 {
			columns[label], known[i] = i, true
		}
	}
	if columns["name"] >= 0 && columns["balance"] >= 0 {
		s.headerLine, s.name, s.balance, s.currency, s.known = r.Line, columns["name"], columns["balance"], columns["currency"], known
	}
	if s.headerLine > 0 || r.Line >= lastHeaderLine {
		return errEnough
	}
	return nil
}

func (s *sheet) scan(visit func(*table.Row) error) error {
	return s.Scan(func(r *table.Row) error {
		switch {
		case r.Line > s.headerLine:
			return visit(r)
		case r.Line < s.headerLine && r.Cell(s.name) != "" && notation.IsFigure(r.Cell(s.balance)):
			return table.LineError(r.Line, "a balance stands above the header")
		}
		return nil
	})
}

// findMark returns the one decimal mark that fits every balance, or either if they give the same.
func (s *sheet) findMark() (mark byte, err error) {
	var doubt error
	err = s.scan(func(r *table.Row) error {
		figure, ok := notation.SplitFigure(r.Cell(s.balance))
		point, comma := figure.Marks()
		switch {
		case !ok || r.Kind(s.balance) != table.Text:
		case point && comma && doubt == nil && strings.ContainsAny(figure.Digits, ".,"):
			doubt = table.LineError(r.Line, "the balance %.40q can be read in two ways: give --decimal-mark . or --decimal-mark ,", r.Cell(s.balance))
		case point && !comma:
			mark = '.'
			return errEnough
		case comma && !point:
			mark = ','
			return errEnough
		}
		return nil
	})
	if mark != 0 {
		return mark, nil
	}
	return '.', cmp.Or(err, doubt)
}

var (
	totalLabel = regexp.MustCompile(`(?i)^((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totale?|totaal|합계|合計)\s*:?$`)
	escaped    = regexp.MustCompile(`^'[-=+@']`)
	shortened  = regexp.MustCompile(`^-?\d([.,]\d+)?[eE][+-]\d+$`)
)

func (s *sheet) read(r *table.Row, mark byte, only *notation.OneCurrency) (a Account, err error) {
	for i, cell := range r.Cells {
		if cell != "" && !s.known[i] {
			return a, fmt.Errorf("%.40q stands in column %d, which is not name, balance or currency: remove that column, or quote a cell that holds the separator", cell, i+1)
		}
	}
	a = Account{Line: r.Line, Name: r.Cell(s.name), Currency: strings.ToUpper(r.Cell(s.currency))}
	switch {
	case a.Name == "":
		return a, errors.New("the row has no name: remove it if it is a total")
	case strings.ContainsRune(a.Name+a.Currency, unicode.ReplacementChar):
		return a, fmt.Errorf("%.40q is not in the file's encoding: name that, as in --encoding windows-1252", a.Name+" "+a.Currency)
	case len(a.Name) > ledger.MaxNameBytes || len(a.Currency) > ledger.MaxCurrencyBytes || strings.ContainsFunc(a.Name, unicode.IsControl):
		return a, fmt.Errorf("the name or currency of %.40q is too long, or has a control character", a.Name)
	case strings.ContainsFunc(a.Currency, func(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') }):
		return a, fmt.Errorf("the currency %.40q is no code such as EUR", a.Currency)
	case escaped.MatchString(a.Name):
		return a, fmt.Errorf("the apostrophe in %.40q may only keep a spreadsheet from reading a formula: remove it", a.Name)
	case totalLabel.MatchString(a.Name):
		return a, fmt.Errorf("%q looks like a total, not an account: remove the row", a.Name)
	case shortened.MatchString(a.Name) || r.Kind(s.name) == table.Date:
		return a, fmt.Errorf("a spreadsheet has taken the name %q for a number or a date: save that column as text", a.Name)
	}
	if a.Currency != "" {
		only = &notation.OneCurrency{}
		if notation.IsCurrency(a.Currency) {
			only.Admit(a.Currency)
		}
	}
	a.Balance, err = s.readBalance(r, mark, only)
	return a, err
}

func (s *sheet) readBalance(r *table.Row, mark byte, currency *notation.OneCurrency) (none ledger.Amount, _ error) {
	cell := r.Cell(s.balance)
	switch r.Kind(s.balance) {
	case table.Exact:
		return ledger.ParseAmount([]byte(cell))
	case table.Float: // a spreadsheet shows 15 digits, and the rest is noise
		number, err := strconv.ParseFloat(cell, 64)
		if err != nil {
			return none, err
		}
		return ledger.ParseAmount(strconv.AppendFloat(nil, number, 'g', 15, 64))
	case table.Text:
	default:
		return none, fmt.Errorf("the balance %.40q is no number", cell)
	}
	figure, ok := notation.SplitFigure(cell)
	number, wellFormed := figure.AppendNumber(nil, mark)
	switch {
	case !ok || !wellFormed:
		return none, fmt.Errorf("the balance %.40q is no number with the decimal mark %q", cell, mark)
	case strings.ContainsAny(figure.Digits, "eE"):
		return none, fmt.Errorf("the balance %.40q may have lost digits in a spreadsheet: write it out", cell)
	case figure.Marked != words.Unstated:
		return none, fmt.Errorf("the balance %.40q has a word for its sign, which can mean either: use a minus sign", cell)
	case figure.Currency != "" && !currency.Admit(figure.Currency):
		return none, fmt.Errorf("the balance %.40q is not in %s: give each row its code in a column named currency", cell, currency.Spelling)
	}
	return ledger.ParseAmount(number)
}
