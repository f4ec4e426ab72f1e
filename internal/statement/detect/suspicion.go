package detect

import (
	"slices"
	"strings"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/reconcile"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// suspicion says why negative amounts may not be the money out, where no words settle it; "" if nothing speaks against that.
func (s *survey) suspicion() string {
	t := &s.columns[format.AmountRole]
	proven := s.balances > 1
	isStatement := s.Account != "" && len(s.Described) > 0 && s.Has(format.DateRole) && !s.isRecords()
	repayments, purchases := words.Sections["repayment stems"].Within, words.Sections["spending stems"].Within
	notIncome := s.rowsThat(false, func(text string) bool { return !isIncome(text) })
	bought, refunds := s.rowsThat(false, purchases), s.rowsThat(true, isIncome)
	switch {
	case t.positive+t.negative == 0, t.out > 0, t.plus == t.positive && t.plus > 0, s.columns[format.FeeRole].negative > 0,
		s.rowsThat(false, repayments) > 0 && t.negative > 0:
		return "" // the file shows which way is out
	case t.in > 0 && t.negative == 0 && !proven:
		return "only credits are marked"
	case s.halves > 0 && t.negative == 0 && !proven:
		return "it has no sign beside column " + s.Describe(s.half)
	case s.thanks() && (!proven || t.positive > t.negative):
		return "a negative row thanks for a payment, as on a card's statement"
	case s.isCard() && t.negative < 2*t.positive && (!proven || t.positive > t.negative):
		return "this seems to be a card's statement"
	case proven:
		return ""
	case t.negative == 0 && !s.any(s.At[format.AmountRole], isNegative) && (s.guessed || isStatement && notIncome > 0):
		return "no amount has a minus sign"
	case !isStatement:
	case notIncome >= 3*max(t.negative, 1) && t.positive >= 3*t.negative,
		bought > s.rowsThat(true, purchases) && (s.kind != format.None || bought*2 > notIncome+1 || refunds > 0),
		refunds == t.negative && refunds > 0 && notIncome > refunds:
		return "the positive rows look like purchases"
	}
	return ""
}

// rowsThat counts the sample's rows of one sign whose description and kind pass a test.
func (s *survey) rowsThat(negative bool, test func(text string) bool) int {
	return count(s.sample, func(r table.Row) bool {
		text, amount := r.Cell(s.kind), r.Cell(s.At[format.AmountRole])
		for _, column := range s.Described {
			text += " " + r.Cell(column)
		}
		return s.isDated(r) && isNonZero(amount) && isNegative(amount) == negative && s.suspects[r.Line] < reconcile.Undated && test(text)
	})
}

// thanks reports whether a negative row thanks for a payment, as a card's statement does.
func (s *survey) thanks() bool { return s.rowsThat(true, words.Sections["repayment stems"].Within) > 0 }

func (l *layout) isCard() bool {
	return slices.ContainsFunc(l.Header, words.Sections["card stems"].Within) ||
		slices.ContainsFunc(l.titles, func(r table.Row) bool { return words.Sections["card stems"].Within(strings.Join(r.Cells, " ")) })
}

// repairs lists the readings to try if the running balance refutes the plan.
func (s *survey) repairs() (plans []*format.Plan) {
	t := &s.columns[format.AmountRole]
	thanks := s.thanks()
	mayBeOwed := s.isCard() || s.Columns.Has(format.DebitRole) || thanks
	isOpen := s.Balance == "" && s.Has(format.BalanceRole)
	try := func(applies bool, change func(*format.Plan)) {
		if applies {
			plan := *s.Plan
			change(&plan)
			plans = append(plans, &plan)
		}
	}
	try(len(s.fees) > 0, func(p *format.Plan) { p.At[format.FeeRole] = s.fees[0] })
	try(len(s.pendings) > 0 && s.Has(format.BalanceRole), func(p *format.Plan) {
		p.Format = p.With(format.Format{Booked: s.pendings})
		p.Skipped = slices.DeleteFunc(slices.Clone(p.Skipped), func(row format.Skipped) bool { return row.Reason == pending })
	})
	try(isOpen && mayBeOwed && s.MoneyOut != "" && (s.MoneyOut != format.Negative || s.suspicion() == ""), func(p *format.Plan) { p.Balance = format.Owed })
	try(isOpen && t.negative > 0 && !thanks && s.rank(s.At[format.BalanceRole], format.BalanceRole) == 0, func(p *format.Plan) { p.Balance = format.Before })
	try(isOpen && s.MoneyOut == "" && t.negative > 0 && (t.positive >= t.negative || thanks), func(p *format.Plan) { p.MoneyOut = format.Positive })
	try(isOpen && s.Has(format.AmountRole) && t.negative == 0 && s.MoneyOut != format.Words, func(p *format.Plan) { p.Balance = format.Signs })
	return plans
}
