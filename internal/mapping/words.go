package mapping

import (
	"regexp"
	"slices"
	"strings"

	"bankbalance/internal/decode"
)

// The words below only ever raise a doubt, or shape a proposal. None of them makes a record count.
// `verify` reads old records with them too, so a change to them needs a new stored format.

// Names of fields, as Squeeze leaves them.
var (
	directionName = regexp.MustCompile(`(type|kind|direction|indicator|side)$|^(sign|action|operation|event|eventname|movement|flow|` +
		`(dc|cd|drcr|crdr|dbcr|debitcredit|creditdebit|cdtdbt|debitorcredit|creditordebit)(ind|flag|code|mark)?)$`)
	statusName = regexp.MustCompile(`(status|state|result|outcome)(code)?$`)
	// ofSomethingElse begins the name of a type or status that is not the payment's: a card's type may well be debit.
	ofSomethingElse = regexp.MustCompile(`^(card|account|customer|user|merchant|product|instrument|funding|paymentmethod|method|kyc|content)`)

	idName = regexp.MustCompile(`^((event|transaction|tx|txn|trx|trans|payment|transfer|entry|posting|message|operation|endtoend|ce)?(id|uuid|guid)|` +
		`idempotency(key|id)|dedupe?(key|id))$`)
	currencyName = regexp.MustCompile(`^(iso|transaction|amount)?(currency|ccy)(code|iso)?$`)
	// AccountName matches the name of a field that names an account.
	AccountName = regexp.MustCompile(`^(account|acct|wallet)(id|no|number|name|key|ref)?$|^iban$`)

	saysOutIfTrue  = regexp.MustCompile(`^(is)?(debit|withdrawal|outgoing)$`)
	saysOutIfFalse = regexp.MustCompile(`^(is)?(credit|deposit|incoming)$`)
	unmadeIfTrue   = regexp.MustCompile(`^(is)?(deleted|removed|pending|failed|declined|cancell?ed|voided)$`)
	unmadeIfFalse  = regexp.MustCompile(`^(is)?(success|successful|succeeded|approved|booked|posted)$`)
)

// Words in values.
var (
	outWords = strings.Fields(`debit debited debits dbit dbt dr db d withdrawal withdraw withdrawn withdrew out outgoing outbound outflow
		expense purchase charge charged fee payout spend spent sent`)
	inWords = strings.Fields(`credit credited credits crdt cdt cr c deposit deposited in incoming inbound inflow income received topup
		refund refunded interest salary payin`)
	unmadeWords = strings.Fields(`failed fail failure declined decline denied rejected refused cancelled canceled void voided reversed returned
		expired error aborted timeout unsuccessful unpaid incomplete deleted pending processing progress initiated requested scheduled queued
		authorized authorised hold held pdng rjct canc`)
)

// Squeeze puts a field's name in small letters, and leaves out what stands between its words.
func Squeeze(name string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "", ".", "").Replace(strings.ToLower(name))
}

var word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// hasWord reports whether text such as MoneyWithdrawn, payment.failed or TRANSFER_OUT has one of the words.
func hasWord(text string, words []string) bool {
	return slices.ContainsFunc(word.FindAllString(text, -1), func(w string) bool { return slices.Contains(words, strings.ToLower(w)) })
}

func saysOut(text string) bool    { return text == "-" || text == "-1" || hasWord(text, outWords) }
func saysUnmade(text string) bool { return hasWord(text, unmadeWords) }

// SaysIn reports whether a direction's value says that money comes in.
func SaysIn(text string) bool { return text == "+" || text == "1" || hasWord(text, inWords) }

func isTrue(text string) bool {
	return slices.Contains([]string{"true", "1", "yes", "y"}, strings.ToLower(text))
}

func isFalse(text string) bool {
	return slices.Contains([]string{"false", "0", "no", "n"}, strings.ToLower(text))
}

// opposite is the word that most often stands beside a direction's word for money out, in the same letter case.
func opposite(out string) string {
	in, known := map[string]string{
		"dbit": "crdt", "dr": "cr", "d": "c", "withdrawal": "deposit", "withdraw": "deposit", "out": "in", "outgoing": "incoming",
		"expense": "income", "true": "false", "false": "true", "-": "+", "-1": "1",
	}[strings.ToLower(out)]
	if !known {
		in = "credit"
	}
	switch out {
	case strings.ToLower(out):
		return in
	case strings.ToUpper(out):
		return strings.ToUpper(in)
	}
	return strings.ToUpper(in[:1]) + in[1:]
}

// A sign is what a field's value would have to show for a kind of doubt.
type sign struct {
	kind  DoubtKind
	shows func(decode.Value) bool
}

// signsOf lists what a field may show, by its name. The path begins with json, headers or schema.
func signsOf(field decode.Path) []sign {
	name := Squeeze(field[len(field)-1])
	switch {
	case len(field) == 1: // schema, such as bank.MoneyWithdrawn
		return []sign{{Status, says(inLastName(saysUnmade))}, {Direction, says(inLastName(saysOut))}}
	case idName.MatchString(name):
		return []sign{{OtherID, isScalar}}
	case field[0] == "headers":
		return nil
	case currencyName.MatchString(name):
		return []sign{{OtherCurrency, isScalar}}
	case AccountName.MatchString(name) || (name == "name" && len(field) == 2):
		return []sign{{Account, isScalar}}
	case saysOutIfTrue.MatchString(name):
		return []sign{{Direction, says(isTrue)}}
	case saysOutIfFalse.MatchString(name):
		return []sign{{Direction, says(isFalse)}}
	case unmadeIfTrue.MatchString(name):
		return []sign{{Status, says(isTrue)}}
	case unmadeIfFalse.MatchString(name):
		return []sign{{Status, says(isFalse)}}
	case name == "deletedat":
		return []sign{{Status, isScalar}}
	case name == "op":
		return []sign{{Change, says(func(op string) bool { return op == "u" || op == "d" })}}
	case ofSomethingElse.MatchString(name):
		return nil
	case directionName.MatchString(name):
		return []sign{{Status, says(saysUnmade)}, {Direction, says(saysOut)}}
	case statusName.MatchString(name):
		return []sign{{Status, says(saysUnmade)}}
	}
	return nil
}

// Shows reports whether a field with this value would raise that kind of doubt.
func Shows(kind DoubtKind, field decode.Path, value decode.Value) bool {
	return slices.ContainsFunc(signsOf(field), func(s sign) bool { return s.kind == kind && s.shows(value) })
}

func inLastName(test func(string) bool) func(string) bool {
	return func(fullName string) bool { return test(fullName[strings.LastIndex(fullName, ".")+1:]) }
}

func isScalar(v decode.Value) bool { return v.Kind == decode.String || v.Kind == decode.Number }

// says applies a test to short values, and remembers its answers: such a field has few values.
func says(test func(string) bool) func(decode.Value) bool {
	const maxAnswers, maxBytes = 100, 200
	answers := map[string]bool{}
	return func(v decode.Value) bool {
		if len(v.Text) > maxBytes || v.Kind == decode.Object || v.Kind == decode.Array {
			return false
		}
		answer, known := answers[string(v.Text)]
		if !known {
			answer = test(string(v.Text))
			if len(answers) < maxAnswers {
				answers[string(v.Text)] = answer
			}
		}
		return answer
	}
}
