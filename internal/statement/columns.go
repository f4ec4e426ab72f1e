package statement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A role is what a column is used for.
type role int

const (
	dateRole role = iota
	amountRole
	debitRole
	creditRole
	signRole
	balanceRole
	feeRole
	currencyRole
	statusRole
	accountRole
	idRole
	clockRole // a time of day beside a date
	roleCount

	noColumn = -1
)

var roleNames = [roleCount]string{
	"date", "amount", "debit", "credit", "sign", "balance", "fee", "currency", "status", "account", "id", "time",
}

func (r role) String() string    { return roleNames[r] }
func (r role) headers() wordList { return sections["column "+r.String()] }

// Columns are the user's choices of which column has which role. The zero value makes none.
type Columns struct{ choices map[role]string }

// UnmarshalText reads a list such as "date=Booked,amount=3,balance=", where a column is a header, a number
// counted from 1, or nothing. A role alone stands for its place in the list, as in "date,,amount".
func (c *Columns) UnmarshalText(text []byte) error {
	c.choices = map[role]string{}
	for i, item := range strings.Split(string(text), ",") {
		name, column, named := strings.Cut(item, "=")
		if name = strings.ToLower(strings.TrimSpace(name)); name == "name" {
			name = accountRole.String()
		}
		r := role(slices.Index(roleNames[:], name))
		switch _, repeated := c.choices[r]; {
		case !named && (name == "" || name == "-" || name == "description"):
		case r < 0:
			return fmt.Errorf("%q is not one of %s", name, strings.Join(roleNames[:], ", "))
		case repeated:
			return fmt.Errorf("%s is given twice", r)
		case named:
			c.choices[r] = strings.TrimSpace(column)
		default:
			c.choices[r] = strconv.Itoa(i + 1)
		}
	}
	return nil
}

func (c Columns) has(r role) bool {
	_, chosen := c.choices[r]
	return chosen
}

// find returns the column chosen for a role. A header wins over a number.
func (c Columns) find(r role, header []string) (column int, found bool) {
	choice := c.choices[r]
	if choice == "" {
		return noColumn, true
	}
	if i := slices.IndexFunc(header, func(name string) bool { return strings.EqualFold(name, choice) }); i >= 0 {
		return i, true
	}
	n, err := strconv.Atoi(choice)
	return n - 1, err == nil && n >= 1 && n <= maxColumns
}

// A heading is a column's header, taken apart.
type heading struct {
	text     string
	bare     string // without its currency
	currency string
	short    string // without anything in brackets
}

func readHeading(cell string) heading {
	h := heading{text: cell}
	cell = plainText(cell)
	h.short, _, _ = strings.Cut(strings.ReplaceAll(cell, "[", "("), "(")
	words := strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune(" ()[]_,/:", r) })
	for _, i := range []int{len(words) - 1, 0} {
		if len(words) < 2 || (!isCurrency(words[i]) && words[i] != "\ufffd") {
			continue
		}
		h.currency = strings.TrimPrefix(words[i], "\ufffd")
		words = slices.Delete(words, i, i+1)
		if last := strings.ToLower(words[len(words)-1]); i > 0 && len(words) > 1 && (last == "in" || last == "en") {
			h.short = strings.Join(words, " ") // "Paid in GBP" is not "Betrag in EUR"
			words = words[:len(words)-1]
		}
		h.bare = strings.Join(words, " ")
		break
	}
	return h
}

// rank says how well the heading names a role: lower is better, and 0 is not at all.
// An amount's brackets may hold only a currency, since "Amount (cents)" is something else.
func (h *heading) rank(r role) int {
	words := r.headers()
	if rank := words.rank(h.text); rank > 0 {
		return rank
	}
	if rank := words.rank(h.bare); rank > 0 {
		return rank
	}
	if r == amountRole && h.bare == "" || h.inMinorUnits() {
		return 0
	}
	return words.rank(h.short)
}

func (h *heading) inMinorUnits() bool { return sections["minor units"].within(h.text) }
