package statement

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"bankbalance/internal/ledger"
)

type payment struct {
	day            time.Time
	cents, balance int
	payee          string
}

// A style is one way in which a bank might write payments.
type style struct {
	names                  []string // of the date, the payee, the amount, debits, credits, the direction and the balance
	separator, date, marks string
	signs                  int
	balance, header        bool
	newestFirst, total     bool
	order                  []int
}

const (
	minusInFront = iota
	brackets
	minusBehind
	marksBehind
	twoColumns
	directionColumn
	card // purchases are positive
	signStyles
)

func drawStyle(t *rapid.T) style {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	flip := func(label string) bool { return rapid.Bool().Draw(t, label) }
	return style{
		names: strings.Split(pick("names", "Date,Description,Amount,Debit,Credit,Type,Balance",
			"Buchungstag,Text,Betrag,Soll,Haben,S/H,Saldo", "Päivä,Saaja,Raha,Otto,Pano,Laji,Tila"), ","),
		separator: pick("separator", ",", ";", "\t", "|"),
		date:      pick("date", time.DateOnly, "02/01/2006", "1/2/2006", "02.01.2006", "2 Jan 2006", "20060102", "01/02/06"),
		marks:     pick("marks", ".", ".,", ",", ",.", ", "),
		signs:     rapid.IntRange(0, signStyles-1).Draw(t, "signs"),
		balance:   flip("balance"), header: rapid.IntRange(0, 3).Draw(t, "header") < 3, newestFirst: flip("newest first"), total: flip("total"),
		order: rapid.Permutation([]int{0, 1, 2, 3}).Draw(t, "order"),
	}
}

func (s style) number(cents int) string {
	cents = max(cents, -cents)
	whole := fmt.Sprint(cents / 100)
	for i := len(whole) - 3; i > 0; i -= 3 {
		whole = whole[:i] + s.marks[1:] + whole[i:]
	}
	return fmt.Sprintf("%s%c%02d", whole, s.marks[0], cents%100)
}

// money returns the cells of an amount, and their headers.
func (s style) money(cents int) (cells, names []string) {
	way := 0
	if cents < 0 {
		way = 1
	}
	form := [signStyles][2]string{{"%s", "-%s"}, {"%s", "(%s)"}, {"%s", "%s-"}, {"%s CR", "%s DR"}, {"|%s", "%s|"}, {"%s|Credit", "%s|Debit"}, {"-%s", "%s"}}
	names = map[int][]string{twoColumns: s.names[3:5], directionColumn: {s.names[2], s.names[5]}}[s.signs]
	if names == nil {
		names = s.names[2:3]
	}
	return strings.Split(fmt.Sprintf(form[s.signs][way], s.number(cents)), "|"), names
}

func (s style) write(payments []payment) string {
	var text strings.Builder
	line := func(groups ...[]string) {
		var cells []string
		for _, i := range s.order {
			if i < 3 || s.balance {
				cells = append(cells, groups[i]...)
			}
		}
		text.WriteString(`"` + strings.Join(cells, `"`+s.separator+`"`) + "\"\n")
	}
	if _, names := s.money(0); s.header {
		line(s.names[:1], s.names[1:2], names, s.names[6:])
	}
	sum := 0
	for _, p := range payments {
		cells, _ := s.money(p.cents)
		line([]string{p.day.Format(s.date)}, []string{p.payee}, cells, []string{map[bool]string{true: "-"}[p.balance < 0] + s.number(p.balance)})
		sum += p.cents
	}
	if cells, _ := s.money(sum); s.total {
		line([]string{payments[len(payments)-1].day.Format(s.date)}, []string{"Subtotal"}, cells, []string{""})
	}
	return text.String()
}

func drawPayments(t *rapid.T, s style) (payments []payment) {
	day := time.Date(2024, time.January, rapid.IntRange(1, 366).Draw(t, "start"), 0, 0, 0, 0, time.UTC)
	// It is never twice the first amount: paying out half looks the same as a first deposit.
	balance := 4 * rapid.IntRange(-25_000, 1_000_000).Draw(t, "opening")
	for i := range rapid.IntRange(1, 12).Draw(t, "rows") {
		// Amounts differ by more than their sign, and are no sums of others: no reader could tell such files apart.
		p := payment{cents: -(rapid.IntRange(0, 500).Draw(t, "amount")<<12 + 1<<i), payee: "Shop"}
		if rapid.IntRange(0, 2).Draw(t, "way") == 0 {
			p.cents, p.payee = -p.cents, "Salary"
			if s.signs == card {
				p.payee = "Payment - thank you"
			}
		} else {
			p.payee = rapid.SampledFrom([]string{"Birch Bakery", "Total", "Shop 12, Main St", "Balance transfer"}).Draw(t, "payee")
		}
		day, balance = day.AddDate(0, 0, rapid.IntRange(0, 9).Draw(t, "days")), balance+p.cents
		p.day, p.balance = day, balance
		payments = append(payments, p)
	}
	if s.newestFirst {
		slices.Reverse(payments)
	}
	return payments
}

func TestKnownPaymentsAreReadRightOrRefused(t *testing.T) {
	var read, advised, refused int
	rapid.Check(t, func(r *rapid.T) {
		for range 10 {
			s := drawStyle(r)
			payments := drawPayments(r, s)
			var spelled []string
			for _, p := range payments {
				amount, err := ledger.ParseAmount(fmt.Appendf(nil, "%de-2", p.cents))
				must(t, err)
				spelled = append(spelled, fmt.Sprintf("%s@%s", amount, p.day.Format(time.DateOnly)))
			}
			content, want := s.write(payments), strings.Join(spelled, " ")
			isRight := func(reading Reading) bool {
				file, err := checkText(content, Options{Account: "main", Format: reading.added})
				return err == nil && spell(t, file) == want
			}
			file, err := checkText(content, Options{Account: "main"})
			refusal, hasReadings := errors.AsType[*Refusal](err)
			switch {
			case err == nil && spell(t, file) != want:
				r.Fatalf("read as %s\n%s got %s\nwant %s", file.Plan, content, spell(t, file), want)
			case err == nil:
				read++
			case hasReadings && slices.ContainsFunc(refusal.Readings, isRight):
				advised++
			case s.header && s.names[0] != "Päivä":
				r.Fatalf("no advice is right: %v\n%s", err, content)
			default:
				refused++
			}
		}
	})
	t.Logf("%d were read, %d were refused with the right reading among the advice, and %d without", read, advised, refused)
	if read < advised+refused {
		t.Error("most files were refused")
	}
}
