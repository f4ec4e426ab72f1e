package statement

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"golang.org/x/text/unicode/norm"

	"bankbalance/internal/ledger"
)

// An entry is a row that is a transaction, with the sign that the row alone gives it.
type entry struct {
	row     *row
	account string
	id      string
	time    ledger.Time
	idTime  ledger.Time // see readZone
	amount  ledger.Amount
	class   signClass
	balance money
}

// A reader makes one pass over a table, and sorts its rows into entries, skipped rows and faults.
type reader struct {
	*layout
	options   *Options
	amounts   amountReader
	dates     dateReader
	skipped   Skipped
	openings  []ledger.Amount // the opening balances that the file states
	lessFees  bool            // the fee column is not in the amounts yet
	onlyOwner string          // what the account column holds, under --account
	spending  memo[bool]
	statuses  memo[status]
	ways      memo[direction]
	locations memo[*time.Location]
	footer
}

func newReader(l *layout, options *Options) *reader {
	r := &reader{
		layout: l, options: options,
		spending: memo[bool]{}, ways: memo[direction]{}, statuses: memo[status]{}, locations: memo[*time.Location]{},
		amounts: amountReader{layout: l, mark: options.DecimalMark},
		dates:   dateReader{layout: l, order: options.DateOrder, zone: options.Zone, epochs: l.hasRecordTimes()},
	}
	if r.dates.zone == nil {
		r.dates.zone = time.UTC
	}
	return r
}

// again returns a reader for one more pass.
func (r *reader) again() *reader {
	next := newReader(r.layout, r.options)
	next.lessFees = r.lessFees
	return next
}

// scanParts calls title with each row above the header and body with each below it. Empty rows are left out.
func (l *layout) scanParts(title, body func(*row) error) error {
	seen := 0
	sort := func(r *row) error {
		if r.cell(0) == "" && r.filled() == 0 && !l.json {
			return nil
		}
		switch seen++; {
		case seen < l.top:
			return title(r)
		case seen > l.top:
			return body(r)
		}
		return nil
	}
	if l.separator != 0 {
		return readAhead(l.scan, sort)
	}
	return l.scan(sort)
}

func (l *layout) scanBody(visit func(*row) error) error {
	return l.scanParts(func(*row) error { return nil }, visit)
}

// each calls visit with every entry. The entry is valid until visit returns.
func (r *reader) each(visit func(*entry) error) error {
	for role := amountRole; role <= creditRole; role++ {
		if i := r.column[role]; i != noColumn && i < len(r.headings) {
			if err := r.amounts.admitCurrency(r.headings[i].currency); err != nil {
				return fmt.Errorf("column %s %w", r.describe(i), err)
			}
		}
	}
	var e entry
	err := r.scanParts(r.readTitle, func(row *row) error {
		e = entry{row: row, time: ledger.NoTime}
		reason, err := r.read(&e)
		switch {
		case err != nil:
			return err
		case reason != "":
			r.skipped.add(row.line, reason)
			return nil
		}
		r.count(&e)
		return visit(&e)
	})
	if err != nil {
		return err
	}
	return r.checkSuspects()
}

// read fills in the entry, or says why its row is skipped.
func (r *reader) read(e *entry) (skip string, err error) {
	if err := r.checkQuotes(e.row); err != nil {
		return "", err
	}
	if skip := r.unbooked(e.row); skip != "" {
		return skip, nil
	}
	if r.has(dateRole) {
		if e.time, err = r.dates.read(e.row); err != nil {
			if skip, err := r.readUndated(e, err); skip != "" || err != nil {
				return skip, err
			}
		}
	} else if r.isHeader(e.row) {
		return skippedHeader, nil
	}
	label := r.labelIn(e.row)
	if label > undatedLabel && (label != closingLabel || !r.mayBePayment(e.row)) {
		return r.skipLabelled(e.row, label), nil
	}
	if err := r.checkWidth(e.row); err != nil {
		return "", err
	}
	if skip, err := r.readMoney(e); skip != "" || err != nil {
		return skip, err
	}
	if label == closingLabel && r.isBalance(e) {
		return skippedBalance, nil
	}
	if r.isTotal(e, label) {
		return r.skipLabelled(e.row, totalLabel), nil
	}
	if r.statusOf(e.row).unknown {
		return "", r.cellError(e.row, r.column[statusRole], errStatus)
	}
	if err := r.readNames(e); err != nil {
		return "", err
	}
	return "", r.readZone(e)
}

func (r *reader) readNames(e *entry) (err error) {
	if e.account, err = r.readName(e.row, accountRole); err != nil {
		return err
	}
	if e.id, err = r.readName(e.row, idRole); err != nil {
		return err
	}
	switch column := r.column[accountRole]; {
	case r.options.Account == "" && e.account == "":
		return r.cellError(e.row, column, errors.New("is no account"))
	case r.options.Account == "":
	case r.onlyOwner != "" && e.account != "" && e.account != r.onlyOwner:
		return r.cellError(e.row, column, fmt.Errorf("is a second account beside %.60q, but --account names one; "+
			"leave that out or, if the column is not the account, pass --columns account=", r.onlyOwner))
	default:
		if e.account != "" {
			r.onlyOwner = e.account
		}
		e.account = r.options.Account
	}
	if e.time == ledger.NoTime && e.id == "" && r.options.Source == "" {
		return lineError(e.row.line, "the row has neither a date nor an id, so it could not be told from an equal one in another file; "+
			"name the dates with --columns date=COLUMN, or this delivery with --source NAME")
	}
	return nil
}

// roundedName is what a spreadsheet makes of a long number.
var roundedName = regexp.MustCompile(`^\d[.,]\d+[eE]\+?\d+$`)

// readName reads an account or an id. Accents are composed, so that both ways of storing them give one account.
func (r *reader) readName(row *row, role role) (string, error) {
	column := r.column[role]
	name := row.cell(column)
	if role == accountRole && !isASCII(name) {
		name = norm.NFC.String(name)
	}
	var reason error
	switch {
	case isUndecoded(name) && (role == idRole || r.options.Account == ""):
		reason = errEncoding
	case len(name) > ledger.MaxNameBytes:
		reason = fmt.Errorf("is longer than the %d bytes that an %s may have", ledger.MaxNameBytes, role)
	case row.kind(column) == nestedCell:
		reason = errNested
	case len(name) > 1 && isMark(name[1]) && !r.json && roundedName.MatchString(name) && (role == idRole || r.options.Account == ""):
		reason = errors.New("has lost digits in a spreadsheet; export the column as text")
	default:
		return name, nil
	}
	return "", r.cellError(row, column, reason)
}
