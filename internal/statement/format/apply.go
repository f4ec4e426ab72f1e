package format

import (
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"time"

	"golang.org/x/text/unicode/norm"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// An Entry is a row read as a transaction.
type Entry struct {
	Line        int
	Account, ID []byte
	Time        ledger.Time
	IDTime      ledger.Time // without the column of zones, as ids have always been made
	Day         int32       // since 1970, as the row writes it
	Amount      ledger.Amount
	Balance     ledger.Amount
	HasBalance  bool
	Unsigned    bool   // nothing in its row shows which way the money went
	Description uint32 // a digest of its description and balance; 0 if the table has neither
}

// A reader makes one pass over a table.
type reader struct {
	*Plan
	ways     map[string]words.Direction
	zones    map[string]*time.Location
	zone     *time.Location
	currency notation.OneCurrency
	owner    string // what the account column holds, where Plan.Account replaces it
	scratch  []byte
}

// Apply calls visit with every row below the header that is not skipped. A row that does not fit the plan is an error.
// An entry is valid until visit returns. Apply returns the currency of all entries.
func (p *Plan) Apply(visit func(*Entry) error) (notation.OneCurrency, error) {
	r := &reader{Plan: p, ways: map[string]words.Direction{}, zones: map[string]*time.Location{}, zone: p.TimeZone.Location()}
	for _, word := range p.In {
		r.ways[word] = words.In
	}
	for _, word := range p.Out {
		r.ways[word] = words.Out
	}
	for _, currency := range append([]string{p.Currency}, p.Currencies...) {
		if err := r.admit(currency); err != nil {
			return r.currency, fmt.Errorf("a column %w", err)
		}
	}
	var e Entry
	seen, skipped := 0, p.Skipped
	err := p.Table.Scan(func(row *table.Row) error {
		seen++
		if len(skipped) > 0 && skipped[0].Row == seen {
			skipped = skipped[1:]
			return nil
		}
		if seen == p.Top {
			return nil
		}
		e = Entry{Line: row.Line, Account: e.Account[:0], ID: e.ID[:0], Time: ledger.NoTime, IDTime: ledger.NoTime}
		for _, read := range [...]func(*reader, *table.Row, *Entry) error{
			(*reader).checkWidth, (*reader).readTime, (*reader).readMoney, (*reader).readNames,
		} {
			if err := read(r, row, &e); err != nil {
				return err
			}
		}
		e.Description = r.digest(row, &e)
		return visit(&e)
	})
	return r.currency, err
}

// Layout is a digest that is the same for two files only if they describe a transaction alike.
func (p *Plan) Layout() uint32 {
	return max(1, crc32.ChecksumIEEE(fmt.Append(nil, p.Header, p.Described, p.At[BalanceRole], p.Encoding)))
}

func (r *reader) digest(row *table.Row, e *Entry) uint32 {
	if len(r.Described) == 0 && !r.Has(BalanceRole) {
		return 0
	}
	r.scratch = e.Balance.Pack(r.scratch[:0])
	for _, column := range r.Described {
		r.scratch = append(append(r.scratch, 0), row.Cell(column)...)
	}
	return max(1, crc32.ChecksumIEEE(r.scratch))
}

// checkWidth refuses a row whose cells an unquoted separator, as in 1,234.50, may have moved.
// Further cells of text are harmless if nothing that is read stands to the right of the money.
func (r *reader) checkWidth(row *table.Row, _ *Entry) error {
	named := len(r.Header)
	if r.Header == nil {
		named = r.Width
	}
	if r.Table.Separator == "" || len(row.Cells) <= named {
		return nil
	}
	money := max(r.At[AmountRole], r.At[DebitRole], r.At[CreditRole])
	extra := (&table.Row{Cells: row.Cells[named:]}).Filled() > 0
	moved := extra && max(r.At[SignRole], r.At[StatusRole], r.At[AccountRole], r.At[IDRole]) > money
	if extra || len(row.Cells) > r.Width || r.Table.Separator == "," && isWhole(row.Cell(r.MoneyColumn(row))) {
		moved = moved || r.moneyHasMoved(row, money)
	}
	if moved {
		return table.LineError(row.Line, "the row has %d cells where the table has %d; put quotation marks around a cell that holds %q",
			len(row.Cells), named, r.Table.Separator)
	}
	return nil
}

var (
	isWhole     = regexp.MustCompile(`^[^.,]*[1-9][^.,]*$`).MatchString
	isThousands = regexp.MustCompile(`^\d{3}\b`).MatchString
)

// moneyHasMoved looks, in a row that is too wide, for a number where a split cell would have pushed one.
func (r *reader) moneyHasMoved(row *table.Row, last int) bool {
	if notation.IsFigure(row.Cell(last+1)) && (len(row.Cells) > r.Width || r.At[BalanceRole] != last+1) {
		return true
	}
	first := min(r.At[DebitRole], r.At[CreditRole])
	hasRoom := first > r.At[DateRole]+2 // for a split description, and then an empty cell
	return first != None && notation.IsFigure(row.Cell(last)) && (hasRoom && len(row.Cells) > r.Width || isWhole(row.Cell(first)) && isThousands(row.Cell(last)))
}

func (r *reader) readNames(row *table.Row, e *Entry) error {
	account, id := row.Cell(r.At[AccountRole]), row.Cell(r.At[IDRole])
	if !words.IsASCII(account) {
		account = norm.NFC.String(account) // both ways of storing an accent give one account
	}
	var err error
	switch {
	case r.Account == "" && account == "":
		err = errors.New("is no account")
	case r.Account == "":
		err = r.checkName(account, row.Kind(r.At[AccountRole]))
	case r.owner == "" || account == "" || account == r.owner:
		r.owner, account = max(r.owner, account), r.Account
	default:
		err = fmt.Errorf("is a second account beside %.60q, but --account names one; "+
			"leave that out or, if the column is not the account, pass --columns account=", r.owner)
	}
	if err != nil {
		return r.CellError(row, r.At[AccountRole], err)
	}
	if err := r.checkName(id, row.Kind(r.At[IDRole])); err != nil {
		return r.CellError(row, r.At[IDRole], err)
	}
	e.Account, e.ID = append(e.Account, account...), append(e.ID, id...)
	return nil
}

var (
	// roundedName is what a spreadsheet makes of a long number.
	roundedName = regexp.MustCompile(`^\d[.,]\d+[eE]\+?\d+$`)
	errNested   = errors.New("is neither a string nor a number")
)

func (r *reader) checkName(name string, kind table.Kind) error {
	switch {
	case IsUndecoded(name):
		return ErrEncoding
	case len(name) > ledger.MaxNameBytes:
		return fmt.Errorf("is longer than the %d bytes that an account or an id may have", ledger.MaxNameBytes)
	case kind == table.Nested:
		return errNested
	case len(name) > 1 && name[1] < '0' && !r.Table.JSON && roundedName.MatchString(name):
		return errors.New("has lost digits in a spreadsheet; export the column as text")
	}
	return nil
}
