package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"bankbalance/internal/statement/notation"
)

// A Role is what a column is used for.
type Role int

// The roles.
const (
	DateRole Role = iota
	AmountRole
	DebitRole
	CreditRole
	SignRole
	BalanceRole
	FeeRole // taken off the amount
	CurrencyRole
	StatusRole
	AccountRole
	IDRole
	ZoneRole
	ClockRole // a time of day beside a date
	Roles
)

var roleNames = [Roles]string{"date", "amount", "debit", "credit", "sign", "balance", "fee", "currency", "status", "account", "id", "zone", "time"}

func (r Role) String() string { return roleNames[r] }

// IsMoney reports whether the column holds what a transaction moved.
func (r Role) IsMoney() bool { return r == AmountRole || r == DebitRole || r == CreditRole }

// MarshalText spells the role.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a role. "name" is the account, as in a record.
func (r *Role) UnmarshalText(text []byte) error {
	name, err := oneOf(strings.Replace(strings.ToLower(string(text)), "name", "account", 1), roleNames[:]...)
	*r = Role(slices.Index(roleNames[:], name))
	return err
}

func oneOf[T ~string](text string, choices ...T) (T, error) {
	choice := T(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(choices, choice) {
		return "", fmt.Errorf("%.60q is not one of %q", text, choices)
	}
	return choice, nil
}

// Columns give a role its column: a header, a number counted from 1, or "" for none.
type Columns map[Role]string

// ParseColumns reads a list such as "date=Booked,amount=3,balance=". A role alone stands for its place, as in "date,,amount".
func ParseColumns(text string) (Columns, error) {
	columns := Columns{}
	for i, item := range strings.Split(text, ",") {
		name, column, named := strings.Cut(item, "=")
		if !named {
			column = strconv.Itoa(i + 1)
		}
		if !named && slices.Contains([]string{"", "-", "description"}, strings.ToLower(strings.TrimSpace(name))) {
			continue
		}
		var role Role
		if err := role.UnmarshalText([]byte(name)); err != nil {
			return nil, err
		}
		if columns.Has(role) {
			return nil, fmt.Errorf("%s is given twice", role)
		}
		columns[role] = strings.TrimSpace(column)
	}
	return columns, nil
}

func (c Columns) String() string {
	var items []string
	for _, role := range slices.Sorted(maps.Keys(c)) {
		items = append(items, role.String()+"="+c[role])
	}
	return strings.Join(items, ",")
}

// Has reports whether the role is stated, if only as none.
func (c Columns) Has(r Role) bool {
	_, stated := c[r]
	return stated
}

// HasMoney reports whether a column of amounts, debits or credits is stated.
func (c Columns) HasMoney() bool { return c[AmountRole]+c[DebitRole]+c[CreditRole] != "" }

// A Sign says which amounts of a column go a certain way.
type Sign string

// The signs. Under the first two, a mark such as CR and a listed word of the sign column still have the last say.
const (
	Negative Sign = "negative"
	Positive Sign = "positive"
	Words    Sign = "words" // every row has a listed word, which a minus sign turns round
)

// UnmarshalText reads a sign.
func (s *Sign) UnmarshalText(text []byte) (err error) {
	*s, err = oneOf(string(text), Negative, Positive, Words)
	return err
}

// A Balance says what the running balance is.
type Balance string

// The kinds of running balance.
const (
	After  Balance = "after"  // what the account holds after the row; the usual one
	Before Balance = "before" // what it held before the row
	Owed   Balance = "owed"   // what is owed after the row
	Signs  Balance = "signs"  // as After, and it gives the amounts their signs
)

// UnmarshalText reads a kind of balance.
func (b *Balance) UnmarshalText(text []byte) (err error) {
	*b, err = oneOf(string(text), After, Before, Owed, Signs)
	return err
}

// A Mark is a decimal mark.
type Mark string

// UnmarshalText reads a mark or its name.
func (m *Mark) UnmarshalText(text []byte) (err error) {
	named := strings.NewReplacer("point", ".", "dot", ".", "period", ".", "comma", ",")
	*m, err = oneOf[Mark](named.Replace(strings.ToLower(string(text))), ".", ",")
	return err
}

// A Zone is a time zone's name or offset. The empty one is UTC.
type Zone string

// Location is nil for a name that is unknown, or stands for several zones as CST does.
func (z Zone) Location() *time.Location {
	if zone, err := time.LoadLocation(string(z)); err == nil {
		return zone
	}
	if seconds, ok := notation.ZoneOffset(strings.ToUpper(strings.ReplaceAll(string(z), " ", ""))); ok {
		return time.FixedZone(string(z), seconds)
	}
	return nil
}

// UnmarshalText reads a zone.
func (z *Zone) UnmarshalText(text []byte) error {
	*z = Zone(text)
	if z.Location() == nil {
		return fmt.Errorf("%q is not a zone such as Europe/Berlin or +01:00", text)
	}
	return nil
}

// An Encoding is that of text without a byte-order mark. The empty one is UTF-8.
type Encoding string

// Find returns the encoding of that name.
func (e Encoding) Find() (encoding.Encoding, error) {
	// The web's list of names lacks some spellings that Python and iconv have taught people.
	taught := strings.NewReplacer("cp949", "euc-kr", "cp932", "shift_jis", "latin-", "latin", "-16-", "-16", "-sig", "")
	found, err := htmlindex.Get(taught.Replace(strings.ToLower(cmp.Or(string(e), "utf-8"))))
	if err != nil {
		return nil, fmt.Errorf("%q is not an encoding such as utf-8, utf-16le, windows-1252 or euc-kr", e)
	}
	return found, nil
}

// UnmarshalText reads an encoding's name.
func (e *Encoding) UnmarshalText(text []byte) error {
	*e = Encoding(text)
	_, err := e.Find()
	return err
}
