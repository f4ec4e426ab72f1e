package statement

import (
	"errors"
	"fmt"
	"slices"

	"bankbalance/internal/ledger"
)

// A signClass says how a row shows which way its money went.
type signClass uint8

const (
	zeroClass    signClass = iota
	barePositive           // in an amount column, with nothing to tell its way
	bareNegative
	spendingKind   // positive, beside a kind such as "Purchase"
	unknownWord    // positive, beside something that is no word for a direction in a sign column
	markedIn       // 12.00 CR
	markedOut      // 12.00 DR
	wordIn         // positive, beside "Credit"
	wordOut        // positive, beside "Debit"
	negativeWordIn // negative, beside "Credit"
	debitPositive
	debitNegative
	creditPositive
	creditNegative
	signClasses
)

// readMoney sets the entry's amount, class and balance.
func (r *reader) readMoney(e *entry) (skip string, err error) {
	var m [feeRole + 1]money
	for _, role := range [...]role{amountRole, debitRole, creditRole, balanceRole, feeRole} {
		if r.has(role) && (role != feeRole || r.lessFees) {
			if m[role], err = r.amounts.read(e.row, r.column[role]); err != nil {
				return "", err
			}
		}
	}
	if err := r.amounts.admitCurrency(e.row.cell(r.column[currencyRole])); err != nil {
		return "", r.cellError(e.row, r.column[currencyRole],
			fmt.Errorf("%w or, if the amounts are not in this column's currency, pass --columns currency=", err))
	}
	if err := r.checkHalves(e.row, m[amountRole]); err != nil {
		return "", err
	}
	switch e.balance = m[balanceRole]; {
	case m[amountRole].present:
		e.amount, e.class = r.signAmount(e.row, m[amountRole])
	case m[debitRole].present || m[creditRole].present:
		e.amount, e.class = signPair(m[debitRole], m[creditRole])
	case e.balance.present && r.onlyStatesBalance(e):
		return skippedBalance, nil
	default:
		return "", r.cellError(e.row, r.moneyColumn(e.row), errNotAmount)
	}
	if r.lessFees {
		e.amount = e.amount.Add(magnitude(m[feeRole].Amount).Neg())
	}
	return "", nil
}

// moneyColumn is the column that holds a row's money, or should.
func (l *layout) moneyColumn(r *row) int {
	switch debit := r.cell(l.column[debitRole]); {
	case l.has(amountRole):
		return l.column[amountRole]
	case l.has(debitRole) && (!l.has(creditRole) || roughValue(debit, '.').Sign() != 0 || roughValue(debit, ',').Sign() != 0):
		return l.column[debitRole]
	}
	return l.column[creditRole]
}

func (r *reader) signAmount(row *row, m money) (ledger.Amount, signClass) {
	word := row.cell(r.column[signRole])
	if !r.has(signRole) {
		word = row.cell(r.kind)
	}
	switch way := r.ways.get(word, directionOf); {
	case m.Sign() == 0:
		return m.Amount, zeroClass
	case m.marked != unstated:
		return m.Amount, markedClass(m)
	case m.Sign() < 0 && way == moneyIn:
		return m.Amount, negativeWordIn
	case m.Sign() < 0:
		return m.Amount, bareNegative
	case way == moneyOut:
		return m.Neg(), wordOut
	case way == moneyIn:
		return m.Amount, wordIn
	case r.has(signRole):
		return m.Amount, unknownWord
	case word != "" && r.spending.get(word, isSpending):
		return m.Amount, spendingKind
	}
	return m.Amount, barePositive
}

func isSpending(kind string) bool { return spendingWords.has(kind) || spendingStems.within(kind) }

func markedClass(m money) signClass {
	if m.marked == moneyIn {
		return markedIn
	}
	return markedOut
}

// signPair takes a debit for money out whatever its sign, and a credit as it is written.
func signPair(debit, credit money) (ledger.Amount, signClass) {
	out := magnitude(debit.Amount).Neg()
	if debit.marked != unstated {
		out = debit.Amount
	}
	amount := credit.Add(out)
	switch {
	case debit.marked != unstated:
		return amount, markedClass(debit)
	case debit.Sign() > 0:
		return amount, debitPositive
	case debit.Sign() < 0:
		return amount, debitNegative
	case credit.marked != unstated:
		return amount, markedClass(credit)
	case credit.Sign() > 0:
		return amount, creditPositive
	case credit.Sign() < 0:
		return amount, creditNegative
	}
	return amount, zeroClass
}

// A signSurvey holds the class of each entry of a file, and judges them together.
type signSurvey struct {
	*layout
	choices Columns
	classes []signClass
	count   [signClasses]int
}

func (s *signSurvey) add(e *entry) {
	s.classes = append(s.classes, e.class)
	s.count[e.class]++
}

func (s *signSurvey) holds(classes ...signClass) bool {
	return slices.ContainsFunc(classes, func(c signClass) bool { return s.count[c] > 0 })
}

// isSigned reports whether the amount column has minus signs, so that an amount without one is money in.
func (s *signSurvey) isSigned() bool { return s.holds(bareNegative, negativeWordIn) }

// An entryError is a fault that shows only once the whole file is read. It is about the money of the nth entry.
type entryError struct {
	n      int
	reason error
}

func (e *entryError) Error() string { return e.reason.Error() }

// doubt says why entries of a class may have the wrong sign, given the rest of the file; nil if they cannot.
func (s *signSurvey) doubt(class signClass) error {
	signed := s.isSigned()
	switch {
	case !s.holds(class):
	case class == unknownWord && !signed:
		return fmt.Errorf("has no sign, and column %s does not say which way it went; correct that, or pass --columns sign=",
			s.describe(s.column[signRole]))
	case (class == barePositive || class == spendingKind) && !signed && (s.holds(wordOut) || class == spendingKind):
		return fmt.Errorf("has no sign, and column %s does not settle which way it went; "+
			"give the amounts signs, or pass --columns sign= to take them as they are", s.describe(s.kind))
	case class == barePositive && !signed && s.holds(markedIn) && !s.holds(markedOut):
		return fmt.Errorf("has no sign where others are marked as credits; if such amounts are money out, pass --columns debit=%d",
			s.column[amountRole]+1)
	case class == negativeWordIn, class == wordOut && signed:
		return errors.New("has a sign that disagrees with the word beside it; to go by the signs alone, pass --columns sign=")
	case (class == debitNegative || class == debitPositive) && s.holds(debitPositive) && s.holds(debitNegative):
		return fmt.Errorf("is in a debit column of both signs; if the negative ones are refunds, pass --columns %s", s.pairChoice())
	case class == creditNegative && !s.holds(creditPositive):
		return fmt.Errorf("is in a credit column that is all negative; if that is money in, pass --columns %s", s.pairChoice())
	}
	return nil
}

func (s *signSurvey) pairChoice() string {
	return fmt.Sprintf("debit=%d,credit=%d", s.column[debitRole]+1, s.column[creditRole]+1)
}

// settle decides without a running balance. It returns the entries whose sign must be turned, or nil if there are none.
func (s *signSurvey) settle() (turned []bool, err error) {
	var turn [signClasses]bool
	var doubts [signClasses]error
	for class := range signClasses {
		switch doubt := s.doubt(class); {
		case doubt == nil:
		case class == debitPositive && s.choices.has(debitRole):
		case class == debitNegative && s.choices.has(debitRole), class == creditNegative && s.choices.has(creditRole):
			turn[class] = true
		case class != debitPositive: // name a negative one
			doubts[class] = doubt
		}
	}
	if n := slices.IndexFunc(s.classes, func(c signClass) bool { return doubts[c] != nil }); n >= 0 {
		return nil, &entryError{n, doubts[s.classes[n]]}
	}
	return s.turnClasses(turn), nil
}

func (s *signSurvey) turnClasses(turn [signClasses]bool) (turned []bool) {
	if slices.Contains(turn[:], true) {
		turned = make([]bool, len(s.classes))
		for n, class := range s.classes {
			turned[n] = turn[class]
		}
	}
	return turned
}

var (
	errAgainstBalance = errors.New("moves the running balance the other way; " + balanceRemedy)
	errNoOpening      = errors.New("has no sign, and no balance before it shows one; " +
		"add a row with the opening balance or, if all amounts are money out, pass --columns debit=COLUMN")
)

// settleBy decides with what a running balance shows of each entry. It overrules only signs that are in doubt.
func (s *signSurvey) settleBy(proofs []proof) (turned []bool, err error) {
	var shown [signClasses][differs + 1]bool
	for n, p := range proofs {
		shown[s.classes[n]][p] = true
	}
	if !slices.Contains(proofs, differs) && (!slices.Contains(proofs, agrees) || s.choices.has(debitRole)) {
		return s.settle()
	}
	signed := s.isSigned()
	reversed := signed && !slices.Contains(proofs, agrees) // as on a card's statement, where a purchase is positive
	var doubts [signClasses]error
	for class := range signClasses {
		doubts[class] = s.doubt(class)
	}
	turned = make([]bool, len(proofs))
	for n, p := range proofs {
		class := s.classes[n]
		bare, doubt, seen := class >= barePositive && class <= unknownWord, doubts[class], shown[class]
		switch {
		case class == zeroClass || p == agrees:
		case reversed && bare, p == differs && (doubt != nil || bare && !signed):
			turned[n] = true
		case p == differs:
			return nil, &entryError{n, errAgainstBalance}
		case bare && !signed && (doubt != nil || seen[differs]):
			return nil, &entryError{n, errNoOpening}
		case doubt != nil && seen[agrees] == seen[differs]:
			return nil, &entryError{n, doubt}
		default:
			turned[n] = doubt != nil && seen[differs]
		}
	}
	if !slices.Contains(turned, true) {
		return nil, nil
	}
	return turned, nil
}
