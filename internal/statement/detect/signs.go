package detect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// A tally counts amounts by how they are written. Zeros and those with a mark such as CR are neither positive nor negative.
type tally struct {
	positive, negative int
	plus, in, out      int       // with a plus sign, and with a mark for each way
	first              table.Row // of the positive ones
	firstNegative      table.Row
}

func (t *tally) add(row *table.Row, figure *notation.Figure) {
	count, first := &t.positive, &t.first
	switch {
	case !strings.ContainsFunc(figure.Digits, func(r rune) bool { return r > '0' }):
		return
	case figure.Marked == words.In:
		t.in++
		return
	case figure.Marked == words.Out:
		t.out++
		return
	case figure.Negative:
		count, first = &t.negative, &t.firstNegative
	case figure.Plus:
		t.plus++
	}
	if *count == 0 {
		*first = table.Row{Line: row.Line, Cells: slices.Clone(row.Cells)}
	}
	*count++
}

// signs gather what the rows show of which way their money went.
type signs struct {
	columns  [format.FeeRole + 1]tally
	words    map[string]*tally // the amounts beside each word of the column of signs or kinds
	balances int
	halfOnly error // about the first row whose lone debit or credit does not just repeat its amount
	halves   int
	fees     []int // the column of fees, if the balance may ask for it
}

// directions is the column that tells directions, or may.
func (l *layout) directions() int {
	if l.isOpen(format.SignRole) {
		return l.kind
	}
	return l.At[format.SignRole]
}

func (s *survey) addMoney(row *table.Row) {
	for _, role := range [...]format.Role{format.AmountRole, format.DebitRole, format.CreditRole, format.BalanceRole, format.FeeRole} {
		cell := row.Cell(s.At[role])
		if cell == "" {
			continue
		}
		figure, ok := notation.SplitFigure(cell)
		if !ok {
			continue
		}
		s.addMark(row, s.At[role], &figure)
		s.columns[role].add(row, &figure)
		if role == format.BalanceRole {
			s.balances++
		}
		if role == format.AmountRole && s.directions() != format.None {
			s.tallyOf(row.Cell(s.directions())).add(row, &figure)
		}
	}
	if s.half != format.None && isNonZero(row.Cell(s.half)) {
		s.addHalf(row)
	}
}

// tallyOf counts the words past mostWords with the empty one.
func (s *survey) tallyOf(word string) *tally {
	if s.words[word] == nil && len(s.words) >= mostWords && words.DirectionOf(word) == words.Unstated {
		word = ""
	}
	if s.words[word] == nil {
		s.words[strings.Clone(word)] = &tally{}
	}
	return s.words[word]
}

func (s *survey) addHalf(row *table.Row) {
	half, _ := notation.SplitFigure(row.Cell(s.half))
	amount, _ := notation.SplitFigure(row.Cell(s.At[format.AmountRole]))
	isDebit := s.rank(s.half, format.DebitRole) > 0
	if s.halfOnly == nil && (half.Digits != amount.Digits || isDebit != amount.Negative && s.directions() == format.None) {
		s.halfOnly = s.CellError(row, s.half, fmt.Errorf("does not agree with column %s", s.Describe(s.At[format.AmountRole])))
	}
	s.halves++
}

func moneyOut(condition string, sign format.Sign) format.Answer {
	return answer(condition, format.Format{MoneyOut: sign})
}

func (s *survey) settleSigns() error {
	amount := s.At[format.AmountRole]
	switch {
	case amount == format.None:
		return s.settlePair()
	case s.halfOnly != nil && s.rank(s.half, format.DebitRole) > 0:
		return doubt(s.halfOnly, pair(s.half, amount), s.choose(format.AmountRole, amount))
	case s.halfOnly != nil:
		return doubt(s.halfOnly, pair(amount, s.half), s.choose(format.AmountRole, amount))
	}
	settled, err := s.settleWords()
	if settled || err != nil || s.MoneyOut != "" {
		return err
	}
	reason := s.suspicion()
	if reason == "" {
		if s.columns[format.AmountRole].negative > 0 && s.balances < 2 {
			s.MoneyOut = format.Negative
		}
		return nil
	}
	t := &s.columns[format.AmountRole]
	if t.positive == 0 {
		t.first = t.firstNegative
	}
	return doubt(s.CellError(&t.first, amount, errors.New("may have gone either way, since "+reason)),
		moneyOut("positive amounts are money out", format.Positive), moneyOut("positive amounts are money in", format.Negative))
}

// settlePair finds which sign the debits and the credits have. The other sign in either column is a refund.
func (s *survey) settlePair() error {
	debits, credits := &s.columns[format.DebitRole], &s.columns[format.CreditRole]
	switch {
	case s.MoneyOut != "" || debits.positive+debits.negative == 0:
	case debits.positive == 0:
		s.MoneyOut = format.Negative
	case debits.negative == 0 || s.Columns.Has(format.DebitRole):
		s.MoneyOut = format.Positive
	default:
		return doubt(s.CellError(&debits.firstNegative, s.At[format.DebitRole], errors.New("is in a debit column of both signs")),
			moneyOut("the negative ones are refunds", format.Positive), moneyOut("the positive ones are refunds", format.Negative))
	}
	switch {
	case s.MoneyIn != "" || credits.negative == 0 || credits.positive > 0:
	case s.Columns.Has(format.CreditRole):
		s.MoneyIn = format.Negative
	default:
		return doubt(s.CellError(&credits.firstNegative, s.At[format.CreditRole], errors.New("is in a credit column that is all negative")),
			answer("that is money in", format.Format{MoneyIn: format.Negative}), answer("that is money out", format.Format{MoneyIn: format.Positive}))
	}
	return nil
}

// wayOf is the direction that is stated for a word, or else the one that it has.
func (s *survey) wayOf(word string) words.Direction {
	switch {
	case slices.Contains(s.stated.Out, word):
		return words.Out
	case slices.Contains(s.stated.In, word):
		return words.In
	}
	return words.DirectionOf(word)
}

// settleWords decides whether the column of signs or kinds gives the directions, and reports whether it has settled them.
func (s *survey) settleWords() (settled bool, err error) {
	column, named := s.directions(), s.Has(format.SignRole)
	s.At[format.SignRole] = format.None
	if s.columns[format.AmountRole].negative > 0 && s.MoneyOut != format.Words {
		return s.compareWords(column)
	}
	var open []string
	hasOut := slices.ContainsFunc(slices.Collect(maps.Keys(s.words)), func(word string) bool { return words.DirectionOf(word) == words.Out })
	for _, word := range slices.Sorted(maps.Keys(s.words)) {
		switch way := s.wayOf(word); {
		case way == words.Out:
			s.Out = appendNew(s.Out, word)
		case way == words.In || isIncome(word) && !hasOut:
			s.In = appendNew(s.In, word)
		case s.words[word].positive+s.words[word].negative > 0:
			open = append(open, word)
		}
	}
	slices.SortFunc(open, func(a, b string) int { return s.words[a].first.Line - s.words[b].first.Line })
	if !named && len(s.Out) == 0 && !slices.ContainsFunc(open, isSpending) && (s.Account == "" || len(s.In) == 0 && len(open) != 2) {
		s.In = s.stated.In
		return false, nil
	}
	s.At[format.SignRole] = column
	switch {
	case len(open) == 0:
		s.MoneyOut = cmp.Or(s.MoneyOut, format.Words)
	case s.MoneyOut == format.Words || s.MoneyOut == "" && s.balances < 2:
		return true, s.doubtWords(column, open)
	}
	return true, nil
}

// compareWords checks amounts that have signs of their own against the words beside them.
func (s *survey) compareWords(column int) (settled bool, err error) {
	var against *table.Row
	positiveDebits := 0
	for word, t := range s.words {
		way := s.wayOf(word)
		row := map[words.Direction]*table.Row{words.In: &t.firstNegative, words.Out: &t.first}[way]
		if row != nil && row.Line > 0 && (against == nil || row.Line < against.Line) {
			against = row
		}
		if way == words.Out {
			positiveDebits += t.positive
		}
		settled = settled || way == words.Out && t.negative > 0 || way == words.In && t.positive > 0
	}
	if against == nil || s.MoneyOut != "" {
		if settled {
			s.MoneyOut = cmp.Or(s.MoneyOut, format.Negative)
		}
		return settled, nil
	}
	if !settled && positiveDebits > 0 && (s.isCard() || s.thanks()) { // all its words say that this card's purchases are positive
		s.MoneyOut = format.Positive
		return true, nil
	}
	answers := []format.Answer{moneyOut("negative amounts are money out", format.Negative), moneyOut("positive amounts are money out", format.Positive)}
	if settled {
		answers[1] = moneyOut("the words hold, and a minus sign turns them round", format.Words)
	}
	return true, doubt(s.CellError(against, s.At[format.AmountRole], fmt.Errorf("has a sign that disagrees with column %s", s.Describe(column))), answers...)
}

// doubtWords asks about one word at a time if there are few.
func (s *survey) doubtWords(column int, open []string) error {
	reason := s.CellError(&s.words[open[0]].first, column, errors.New("does not say which way the money went"))
	if len(open) > 2 || slices.Contains(open, "") {
		return doubt(fmt.Errorf("%w; each word can have its own --in or --out", reason),
			moneyOut("the rows with "+quoted(open)+" are money out", format.Positive), moneyOut("they are money in", format.Negative))
	}
	return doubt(reason, answer(fmt.Sprintf("%.30q is money out", open[0]), format.Format{Out: open[:1]}),
		answer(fmt.Sprintf("%.30q is money in", open[0]), format.Format{In: open[:1]}))
}

func isIncome(text string) bool {
	return words.Sections["income stems"].Within(text) && !words.Sections["spending stems"].Within(text) && !words.Sections["card stems"].Within(text)
}

func isSpending(kind string) bool {
	return words.Sections["spending"].Has(kind) || words.Sections["spending stems"].Within(kind)
}

// settleFees leaves the fees out until the balance asks for them. It cannot judge a single fee on the oldest row, though.
func (s *survey) settleFees() error {
	fees, column := &s.columns[format.FeeRole], s.At[format.FeeRole]
	if s.Columns.Has(format.FeeRole) {
		return nil
	}
	s.At[format.FeeRole] = format.None
	if fees.positive+fees.negative == 0 || !s.Has(format.BalanceRole) || words.Sections["net"].Within(s.Name(s.At[format.AmountRole])) {
		return nil
	}
	if fees.positive+fees.negative > 1 {
		s.fees = []int{column}
		return nil
	}
	return doubt(table.LineError(max(fees.first.Line, fees.firstNegative.Line), "the running balance does not show whether the fee in column %s was taken off", s.Describe(column)),
		answer("it comes on top of the amount", s.choose(format.FeeRole, column).Format),
		answer("it is in the amount", format.Format{Columns: format.Columns{format.FeeRole: ""}}))
}
