package bank

import (
	"errors"
	"html"
	"iter"
	"regexp"
	"slices"
	"strings"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/table"
)

// A tag is an element's start or end, with the text after it.
type tag struct {
	line       int
	name, text string
}

// tags serves OFX 1, which leaves its elements unclosed, and OFX 2, which is XML. Banks mix the two,
// and leave out headers and fields that the standard requires; aclindsa/ofxgo refuses many such files.
func tags(text string) iter.Seq[tag] {
	return func(yield func(tag) bool) {
		line := 1
		for part := range strings.SplitSeq(strings.NewReplacer("<![CDATA[", "", "]]>", "").Replace(text), "<") {
			name, after, _ := strings.Cut(part, ">")
			if !yield(tag{line, strings.ToUpper(strings.TrimSpace(name)), html.UnescapeString(strings.TrimSpace(after))}) {
				return
			}
			line += strings.Count(part, "\n")
		}
	}
}

func readOFX(text string) (statements []*statement, err error) {
	var s *statement
	var e *entry
	var within string // the last aggregate whose fields others have too
	var end string    // the last day that the entries cover
	for t := range tags(text) {
		switch {
		case t.name == "STMTRS" || t.name == "CCSTMTRS" || t.name == "INVSTMTRS":
			s, e = &statement{line: t.line}, nil
			statements = append(statements, s)
		case s == nil:
		case t.name == "/STMTRS" || t.name == "/CCSTMTRS" || t.name == "/INVSTMTRS":
			s = nil
		case t.name == "INVTRAN":
			return nil, table.LineError(t.line, "this is an investment statement with trades, which is not read; export the account's cash as CSV")
		case t.name == "STMTTRN":
			s.entries = append(s.entries, entry{line: t.line})
			e = &s.entries[len(s.entries)-1]
		case t.name == "/STMTTRN" || t.name == "/BANKTRANLIST":
			e = nil
		case e != nil:
			err = e.setOFX(t, &within)
		case t.name == "ACCTID":
			s.account = t.text
		case t.name == "CURDEF":
			s.currency = t.text
		case t.name == "DTEND":
			end, _ = splitOFXTime(t.text)
		case t.name == "LEDGERBAL" || t.name == "AVAILBAL" || t.name == "BALLIST":
			within = t.name
		case t.name == "BALAMT" && within == "LEDGERBAL":
			s.closing = parseAmount(t.text)
		case t.name == "DTASOF" && within == "LEDGERBAL":
			if day, _ := splitOFXTime(t.text); day > end { // it is the balance at the download, after entries that the file may lack
				s.closing = nil
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if s != nil {
		return nil, errors.New("the file is cut short; export it again")
	}
	return statements, nil
}

// setOFX takes a field of a STMTTRN.
func (e *entry) setOFX(t tag, within *string) error {
	switch t.name {
	case "TRNTYPE":
		e.kind = t.text
	case "DTPOSTED":
		e.date, e.clock = splitOFXTime(t.text)
	case "TRNAMT":
		if e.amount != "" {
			return table.LineError(t.line, "the entry has two amounts")
		}
		e.amount = t.text
	case "FITID":
		e.id = t.text
	case "NAME", "MEMO":
		e.description += t.text
	case "CURRENCY", "ORIGCURRENCY":
		*within = t.name
	case "CURSYM":
		if *within == "CURRENCY" { // the amount is in it, and not converted
			e.currency = t.text
		}
	case "CORRECTACTION":
		if t.text != "" {
			return table.LineError(t.line, "the entry corrects an earlier one, which cannot be taken back; export the period again")
		}
	}
	return nil
}

var ofxTime = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)(\d.*)?`)

// splitOFXTime takes 20240314120000.000[-5:EST] apart.
func splitOFXTime(text string) (date, clock string) {
	parts := ofxTime.FindStringSubmatch(text)
	if parts == nil {
		return text, ""
	}
	return strings.Join(parts[1:4], "-"), parts[4]
}

// leaveOpen hands the signs and the decimal mark to detection, if a file does not write them as the standard says.
func leaveOpen(f *format.Format, statements []*statement) {
	var positiveDebits, negativeDebits int
	for _, s := range statements {
		for _, e := range s.entries {
			if strings.Contains(e.amount, ",") {
				f.DecimalMark = ""
			}
			isDebit := slices.Contains([]string{"DEBIT", "POS", "ATM", "CHECK", "FEE", "SRVCHG", "DIRECTDEBIT"}, e.kind)
			switch negative := strings.HasPrefix(e.amount, "-"); {
			case negative && isDebit:
				negativeDebits++
			case isDebit && strings.ContainsAny(e.amount, "123456789"):
				positiveDebits++
			}
		}
	}
	if positiveDebits > negativeDebits {
		f.MoneyOut, f.Columns[format.SignRole] = "", "type"
	}
}
