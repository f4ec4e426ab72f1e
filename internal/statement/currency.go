package statement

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

func isCurrency(word string) bool { return currencyCodes(word) != nil }

// oneCurrency holds a file to a single currency, however that is spelled.
type oneCurrency struct {
	spelling string   // the most exact so far
	codes    []string // what every spelling so far can stand for
	last     string
}

// admit reports whether word can be the currency seen so far.
func (c *oneCurrency) admit(word string) bool {
	if word == "" || word == c.spelling || word == c.last {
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
		c.spelling, c.codes = word, codes
	}
	c.last = word
	return true
}

// hasNoCents reports whether a currency is never written with decimals, so that 12,000 leaves no doubt.
func hasNoCents(word string) bool {
	codes := currencyCodes(word)
	return slices.Contains(codes, "KRW") || slices.Contains(codes, "JPY")
}
