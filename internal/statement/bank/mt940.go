package bank

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/table"
)

var (
	// A field starts a line with its tag, and lasts until the next one.
	mt940Field   = regexp.MustCompile(`(?m)^:(\d\d[A-Z]?|NS):`)
	mt940Balance = regexp.MustCompile(`^\s*([CD])\d{6}([A-Z]{3})?(\d+,?\d*)(\s|-|$)`)
	// The value date, the booking date without its year, the direction, the currency's last letter, and the amount.
	mt940Entry = regexp.MustCompile(`^(\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)| {4})?(R?[CD])[A-Z]?\s*(\d+,?\d*)([^\d.,]|$)`)
)

// readMT940 gives no ids: banks reuse the references of entries, or leave them out.
func readMT940(text string) (statements []*statement, err error) {
	var s *statement
	var account string
	line, done := 1, 0
	fields := mt940Field.FindAllStringSubmatchIndex(text, -1)
	for i, at := range fields {
		end := len(text)
		if i+1 < len(fields) {
			end = fields[i+1][0]
		}
		line, done = line+strings.Count(text[done:at[0]], "\n"), at[0]
		switch name, value := text[at[2]:at[2]+2], strings.TrimSpace(text[at[1]:end]); {
		case name == "25":
			account = value
		case name == "60":
			s = &statement{line: line, account: account}
			statements = append(statements, s)
			s.opening, s.currency, err = readMT940Balance(value)
		case s == nil && (name == "61" || name == "62"):
			err = errors.New("no opening balance (:60F:) comes before this field")
		case name == "61":
			err = s.addMT940(line, value)
		case name == "62":
			s.closing, _, err = readMT940Balance(value)
			s = nil
		case name == "86" && s != nil && len(s.entries) > 0:
			s.entries[len(s.entries)-1].description = value
		}
		if err != nil {
			return nil, table.LineError(line, "%w", err)
		}
	}
	return statements, nil
}

func readMT940Balance(value string) (balance *ledger.Amount, currency string, err error) {
	if parts := mt940Balance.FindStringSubmatch(value); parts != nil {
		balance, currency = parseMT940Amount(parts[1], parts[3]), parts[2]
	}
	if balance == nil {
		return nil, "", fmt.Errorf("%.60q is not a balance", value)
	}
	return balance, currency, nil
}

// parseMT940Amount takes the reversal of a credit, RC, for money out.
func parseMT940Amount(direction, digits string) *ledger.Amount {
	if direction == "D" || direction == "RC" {
		digits = "-" + digits
	}
	return parseAmount(strings.TrimSuffix(digits, ","))
}

func (s *statement) addMT940(line int, value string) error {
	parts := mt940Entry.FindStringSubmatch(value)
	if parts == nil || parseMT940Amount(parts[6], parts[7]) == nil {
		return fmt.Errorf("%.60q is not an entry", value)
	}
	year, _ := strconv.Atoi(parts[1])
	year = 1970 + (year+30)%100
	month, day := parts[2], parts[3]
	if parts[4] != "" { // the booking date may lie across the new year from the value date
		if parts[4] <= "02" && month >= "11" {
			year++
		} else if parts[4] >= "11" && month <= "02" {
			year--
		}
		month, day = parts[4], parts[5]
	}
	s.entries = append(s.entries, entry{
		line: line, date: fmt.Sprintf("%d-%s-%s", year, month, day), amount: parseMT940Amount(parts[6], parts[7]).String(),
	})
	return nil
}
