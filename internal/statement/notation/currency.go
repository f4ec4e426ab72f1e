package notation

import (
	"slices"
	"strings"

	"golang.org/x/text/currency"
)

// currencySigns gives the codes that each sign or name, in upper case, can stand for.
var currencySigns = map[string][]string{
	"$": {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "UYU"},
	"€": {"EUR"}, "EURO": {"EUR"}, "EUROS": {"EUR"}, "£": {"GBP"}, "₩": {"KRW"}, "원": {"KRW"},
	"¥": {"JPY", "CNY"}, "円": {"JPY"}, "元": {"CNY", "TWD"}, "₹": {"INR"}, "RS": {"INR", "PKR", "LKR"},
	"US$": {"USD"}, "C$": {"CAD"}, "CA$": {"CAD"}, "A$": {"AUD"}, "AU$": {"AUD"}, "NZ$": {"NZD"},
	"S$": {"SGD"}, "HK$": {"HKD"}, "MX$": {"MXN"}, "R$": {"BRL"}, "FR": {"CHF"},
	"KR": {"SEK", "NOK", "DKK", "ISK"}, "ZŁ": {"PLN"}, "KČ": {"CZK"}, "₺": {"TRY"}, "₽": {"RUB"},
	"₪": {"ILS"}, "₱": {"PHP"}, "₫": {"VND"}, "฿": {"THB"}, "₴": {"UAH"}, "₦": {"NGN"},
	"人民币": {"CNY"}, "RMB": {"CNY"}, "RUR": {"RUB"}, "РУБ": {"RUB"},
}

// currencyCodes returns the codes that a sign, name or code can stand for; none if it is no currency.
func currencyCodes(word string) []string {
	word = strings.ToUpper(strings.TrimSuffix(word, "."))
	if codes, ok := currencySigns[word]; ok {
		return codes
	}
	if _, err := currency.ParseISO(word); err == nil {
		return []string{word}
	}
	return nil
}

// IsCurrency reports whether word is a currency's sign, name or code.
func IsCurrency(word string) bool { return currencyCodes(word) != nil }

// OneCurrency holds a file to a single currency, however that is spelled.
type OneCurrency struct {
	Spelling string   // the most exact so far
	codes    []string // what every spelling so far can stand for
	last     string
}

// Admit reports whether word can be the currency seen so far.
func (c *OneCurrency) Admit(word string) bool {
	if word == "" || word == c.Spelling || word == c.last {
		return true
	}
	codes := slices.Clone(currencyCodes(word))
	if codes == nil {
		codes = []string{strings.ToUpper(word)}
	}
	if c.codes != nil {
		codes = slices.DeleteFunc(codes, func(code string) bool { return !slices.Contains(c.codes, code) })
	}
	if len(codes) == 0 {
		return false
	}
	if len(codes) != len(c.codes) {
		c.Spelling, c.codes = word, codes
	}
	c.last = word
	return true
}

// Code is the currency's code; empty if what was seen can stand for several, as "$" can.
func (c *OneCurrency) Code() string {
	if len(c.codes) != 1 {
		return ""
	}
	return c.codes[0]
}

// HasNoCents reports whether a currency is never written with decimals, so that 12,000 leaves no doubt.
func HasNoCents(word string) bool {
	codes := currencyCodes(word)
	return slices.Contains(codes, "KRW") || slices.Contains(codes, "JPY")
}
