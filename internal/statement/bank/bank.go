// Package bank reads the banks' own formats as a table, and checks each statement against its own balances.
// It also names the formats that are not read, so that none is taken for a table.
package bank

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
)

// maxBytes bounds a file, which is read into memory.
const maxBytes = 256 << 20

// A File is the statements of one file.
type File struct {
	Table            *table.Table
	Format           format.Format  // of Table
	Opening, Closing *ledger.Amount // nil unless the file is one account's, and states them
}

// A statement is a run of one account's entries.
type statement struct {
	line              int
	account, currency string
	opening, closing  *ledger.Amount
	entries           []entry
}

type entry struct {
	line                              int
	date, clock, amount, kind         string
	currency, id, status, description string
}

// kinds tells files by their start. The first match counts.
var kinds = []struct {
	name  string
	start *regexp.Regexp
	read  func(text string) ([]*statement, error) // nil for a format that is not read
}{
	{"a PDF", regexp.MustCompile(`^%PDF`), nil},
	{"an old .xls workbook, or one with a password", regexp.MustCompile(`^\x{fffd}+\x11\x{fffd}`), nil},
	{"an .ods workbook", regexp.MustCompile(`(?s)^PK.{0,40}mimetypeapplication/vnd\.oasis`), nil},
	{"a gzip archive", regexp.MustCompile(`^\x1f\x{fffd}`), nil},
	{"OFX", regexp.MustCompile(`(?is)^(OFXHEADER|(<.*)?<OFX[\s>])`), readOFX},
	{"CAMT.053", regexp.MustCompile(`(?s)^<.*BkToCstmrStmt`), readCAMT},
	{"CAMT.052 or CAMT.054, which reports on part of a day", regexp.MustCompile(`(?s)^<.*BkToCstmr(AcctRpt|DbtCdtNtfctn)`), nil},
	{"XML or HTML", regexp.MustCompile(`^<`), nil},
	{"MT942, which reports on part of a day", regexp.MustCompile(`(?ms)^:25:.*^:34F:`), nil},
	{"MT940", regexp.MustCompile(`(?m)(^|\r):(25|60[FM]|61):`), readMT940},
	{"QIF", regexp.MustCompile(`(?i)^!(Type:|Account\s|Option:|Clear:)`), nil},
	{"BAI2", regexp.MustCompile(`(?s)^01,[^,]*,[^,]*,\d{6},.*[\r\n/]0[23],`), nil},
	{"CODA", regexp.MustCompile(`^0{5}\d{9}05[^,;\t]{100}`), nil},
	{"CFONB 120", regexp.MustCompile(`^01\d{5}[ \d]{9}[A-Z]{3}\d[^,;\t]{90}`), nil},
	{"Norma 43", regexp.MustCompile(`^11\d{48}`), nil},
}

// Read returns nil for a file that is in no bank's format. With unchecked, the balances are left unchecked.
func Read(file table.File, unchecked bool) (*File, error) {
	start, err := file.Start()
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		switch {
		case !kind.start.Match(start):
			continue
		case kind.read == nil:
			return nil, fmt.Errorf("this is %s: export the statement as CSV, .xlsx, OFX, CAMT.053 or MT940", kind.name)
		case file.Bytes.Size() > maxBytes:
			return nil, fmt.Errorf("this %s file is larger than %d MB; export a shorter period", kind.name, maxBytes>>20)
		}
		var text strings.Builder
		if _, err := io.Copy(&text, file.Text()); err != nil {
			return nil, err
		}
		statements, err := kind.read(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.String()))
		if err == nil && len(statements) == 0 {
			err = errors.New("it holds no statement of an account or a card")
		}
		if err == nil && !unchecked {
			err = checkBalances(statements)
		}
		if err != nil {
			return nil, fmt.Errorf("read as %s: %w", kind.name, err)
		}
		return newFile(kind.name, statements, unchecked), nil
	}
	return nil, nil
}

// checkBalances follows each account from its opening balance, through its entries and its statements.
func checkBalances(statements []*statement) error {
	const remedy = "so something may be wrong or missing; export it again, or pass --columns balance= to leave the balances unchecked"
	closings := map[string]*ledger.Amount{}
	for _, s := range statements {
		if s.opening == nil {
			continue
		}
		if last := closings[s.account+s.currency]; last != nil && last.Cmp(*s.opening) != 0 {
			return table.LineError(s.line, "the statement opens with %s, but the one before it closes with %s, %s", s.opening, last, remedy)
		}
		sum := *s.opening
		for _, e := range s.entries {
			if amount := parseAmount(e.amount); amount != nil && e.status == "" { // one that is no number is refused later
				sum = sum.Add(*amount)
			}
		}
		if s.closing == nil {
			return table.LineError(s.line, "the statement has no closing balance, %s", remedy)
		}
		if sum.Cmp(*s.closing) != 0 {
			return table.LineError(s.line, "the entries lead from %s to %s, but the statement closes with %s, %s", s.opening, sum, s.closing, remedy)
		}
		closings[s.account+s.currency] = s.closing
	}
	return nil
}

// parseAmount reads a number with either decimal mark, and no thousands. It returns nil for anything else.
func parseAmount(text string) *ledger.Amount {
	figure, isFigure := notation.SplitFigure(strings.Replace(text, ",", ".", 1))
	number, ok := figure.AppendNumber(nil, '.')
	amount, err := ledger.ParseAmount(number)
	if !isFigure || !ok || err != nil {
		return nil
	}
	return &amount
}

func newFile(name string, statements []*statement, unchecked bool) *File {
	header := []string{"account", "date", "time", "amount", "currency", "status", "id", "type", "description"}
	f := &File{Format: format.Format{Columns: format.Columns{format.SignRole: ""}, MoneyOut: format.Negative, DecimalMark: "."}}
	for _, column := range header[:6] {
		var role format.Role
		_ = role.UnmarshalText([]byte(column)) // each is a role's name
		f.Format.Columns[role] = column
	}
	rows := []table.Row{{Cells: header}}
	for _, s := range statements {
		for _, e := range s.entries {
			cells := []string{s.account, e.date, e.clock, e.amount, cmp.Or(e.currency, s.currency), e.status, e.id, e.kind, e.description}
			rows = append(rows, table.Row{Line: e.line, Cells: cells})
		}
	}
	if name == "OFX" {
		leaveOpen(&f.Format, statements)
	}
	f.Table = &table.Table{Bank: name, Rows: func(visit func(*table.Row) error) error {
		for i := range rows {
			if err := visit(&rows[i]); err != nil {
				return err
			}
		}
		return nil
	}}
	if !unchecked && !slices.ContainsFunc(statements, func(s *statement) bool { return s.account != statements[0].account }) {
		f.Opening, f.Closing = statements[0].opening, statements[len(statements)-1].closing
	}
	return f
}
