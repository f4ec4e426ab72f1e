package detect

import (
	"slices"
	"strings"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// infer gives roles by what the columns hold.
func (l *layout) infer() error {
	if l.Table.Bank != "" {
		return nil
	}
	if l.isOpen(format.DateRole) { // banks put the booking date first
		l.dates = l.free(func(i int) bool { return l.most(i, notation.IsDate) })
		l.take(format.DateRole, l.dates)
		l.take(format.ClockRole, l.free(func(i int) bool {
			return l.Has(format.DateRole) && l.all(i, func(cell string) bool { return isClock(cell) && strings.Contains(cell, ":") })
		}))
	}
	l.take(format.CurrencyRole, l.free(l.holdsCurrencies))
	if own := l.free(l.namesOwnCurrency); len(own) > 0 && !l.Columns.Has(format.CurrencyRole) {
		l.At[format.CurrencyRole] = own[0]
	}
	l.take(format.StatusRole, l.free(l.holdsStatuses))
	if err := l.inferMoney(); err != nil {
		return err
	}
	l.inferKind()
	return nil
}

// holdsCurrencies reports whether a column gives the amounts' currency. In a known header it must have no name
// and follow the amount, since one such as "Original currency" is about other sums.
func (l *layout) holdsCurrencies(column int) bool {
	return (!l.known || l.Name(column) == "" && column == l.At[format.AmountRole]+1) &&
		l.all(column, func(cell string) bool { return notation.IsCurrency(cell) && cell == strings.ToUpper(cell) })
}

// namesOwnCurrency reports whether a header such as "Transaction Currency" is about the amounts that are read:
// they are named alike, or nothing shows that they were converted.
func (l *layout) namesOwnCurrency(column int) bool {
	isPlain := words.Sections["transaction"].Has
	of, amountOf := l.qualifier(column, format.CurrencyRole), l.qualifier(l.At[format.AmountRole], format.AmountRole)
	if !l.known || of == "" || amountOf != "" {
		return l.known && of != "" && (of == amountOf || isPlain(of) && isPlain(amountOf))
	}
	otherSums := l.free(func(i int) bool { return l.qualifier(i, format.AmountRole) != "" && l.most(i, notation.IsFigure) })
	return isPlain(of) && !l.Has(format.CurrencyRole) && !l.Has(format.BalanceRole) && len(otherSums) == 0 && readHeading(l.Name(l.moneyColumns()[0])).currency == ""
}

// qualifier is what a header has before or after one of the foremost words for a role, as "billing" in "Billing amount".
func (l *layout) qualifier(column int, r format.Role) string {
	name := words.Fold(readHeading(l.Name(column)).short)
	rest := name
	for word, rank := range headersOf(r) {
		for _, cut := range []string{strings.TrimSuffix(name, word), strings.TrimPrefix(name, word)} {
			if rank == 1 && len(cut) < len(rest) {
				rest = cut
			}
		}
	}
	return strings.TrimPrefix(rest, name)
}

// holdsStatuses knows a status column under any header by its having both booked rows and others.
func (l *layout) holdsStatuses(column int) bool {
	return l.any(column, bookedWords.Has) && (l.any(column, pendingWords.Has) || l.any(column, voidWords.Has))
}

// inferKind looks for a column that tells directions, or may, under any header or none.
func (l *layout) inferKind() {
	isKind := func(i int) bool { return words.Sections["column kind"].Has(l.Name(i)) }
	shows := func(i int, way words.Direction) bool {
		return !words.Sections["means of payment"].Within(l.Name(i)) && l.any(i, func(cell string) bool { return words.DirectionOf(cell) == way })
	}
	mayBeWays := func(i, longest int) bool { // two words that are not known, beside amounts that need them
		isWord := func(cell string) bool { return len(cell) <= longest && !hasDigit(cell) && !strings.Contains(cell, " ") }
		return l.Account != "" && l.all(i, isWord) && len(l.values(i)) == 2 && !words.Sections["column description"].Has(l.Name(i))
	}
	unsigned := !l.any(l.At[format.AmountRole], isNegative)
	for _, test := range []func(int) bool{
		func(i int) bool { return isKind(i) && (shows(i, words.In) || shows(i, words.Out)) },
		func(i int) bool { // a column of one letter may mean anything
			isDirection := func(cell string) bool { return words.DirectionOf(cell) != words.Unstated }
			both, either := shows(i, words.In) && shows(i, words.Out), shows(i, words.In) || shows(i, words.Out)
			return l.all(i, isDirection) && (both || either && (!l.known || !l.any(i, func(cell string) bool { return len(cell) == 1 })))
		},
		func(i int) bool { return unsigned && shows(i, words.In) && shows(i, words.Out) },
		func(i int) bool { return i == l.half && !l.any(i, notation.IsFigure) && l.any(i, isText) },
		isKind,
		func(i int) bool { return unsigned && mayBeWays(i, 2) },
		func(i int) bool { return unsigned && l.Name(i) != "" && l.rowsWith() > 2 && mayBeWays(i, 20) },
	} {
		if found := l.free(test); len(found) > 0 {
			l.kind = found[0]
			return
		}
	}
}

// findDescriptions takes the columns that are named so or, failing that, the one with the most text.
func (l *layout) findDescriptions() {
	l.Described = l.free(func(i int) bool { return words.Sections["column description"].Has(l.Name(i)) })
	size := func(i int) int { return len(strings.Join(l.values(i), "")) }
	texts := l.free(func(i int) bool { return l.most(i, isText) && !l.isRecords() })
	if len(l.Described) == 0 && len(texts) > 0 {
		l.Described = []int{slices.MaxFunc(texts, func(a, b int) int { return size(a) - size(b) })}
	}
}

// free lists the columns without a role that pass a test.
func (l *layout) free(test func(column int) bool) (columns []int) {
	for i := range max(l.Width, len(l.Header)) {
		if !slices.Contains(l.At[:], i) && test(i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// isDated tells, in the sample, the rows that may be transactions.
func (l *layout) isDated(r table.Row) bool {
	date := r.Cell(l.At[format.DateRole])
	return !l.Has(format.DateRole) || hasDigit(date) && labelOf(date) == noLabel
}

// share counts the sample's filled cells in a column, and those of them that pass a test.
func (l *layout) share(column int, test func(string) bool) (passed, filled int) {
	for _, r := range l.sample {
		if cell := r.Cell(column); !notation.IsBlank(cell) && l.isDated(r) {
			filled++
			if test(cell) {
				passed++
			}
		}
	}
	return passed, filled
}

func (l *layout) any(column int, test func(string) bool) bool {
	passed, _ := l.share(column, test)
	return passed > 0
}

func (l *layout) most(column int, test func(string) bool) bool {
	passed, filled := l.share(column, test)
	return passed > 0 && passed*2 >= filled
}

func (l *layout) all(column int, test func(string) bool) bool {
	passed, filled := l.share(column, test)
	return passed > 0 && passed == filled
}

// values lists the different cells of a column in the sample.
func (l *layout) values(column int) (cells []string) {
	l.share(column, func(cell string) bool {
		cells = append(cells, cell)
		return true
	})
	slices.Sort(cells)
	return slices.Compact(cells)
}

// rowsWith counts the sample's rows that have a sum in each of the columns.
func (l *layout) rowsWith(columns ...int) int {
	return count(l.sample, func(r table.Row) bool {
		return l.isDated(r) && count(columns, func(i int) bool { return isNonZero(r.Cell(i)) }) == len(columns)
	})
}

func isClock(cell string) bool {
	_, ok := notation.SplitClock(cell)
	return ok || cell == "0" || strings.HasPrefix(cell, "0.") || strings.Contains(cell, "E-") // or a workbook's fraction of a day
}

func hasDigit(cell string) bool { return notation.FirstDigit(cell) < len(cell) }
func isNonZero(cell string) bool {
	return strings.ContainsAny(cell, "123456789") && notation.IsFigure(cell)
}

func isText(cell string) bool {
	return strings.Trim(words.Fold(cell), "0123456789") != "" && !notation.IsFigure(cell) && !notation.IsDate(cell) && !notation.IsCurrency(cell)
}

func isNegative(cell string) bool {
	figure, ok := notation.SplitFigure(cell)
	return ok && figure.Negative
}
