package bank

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"bankbalance/internal/statement/table"
)

// A camtSum is the part that a balance and an entry share. All versions of camt.053 name these alike.
type camtSum struct {
	Amount struct {
		Currency string `xml:"Ccy,attr"`
		Digits   string `xml:",chardata"`
	} `xml:"Amt"`
	Direction string `xml:"CdtDbtInd"`
}

type camtDate struct {
	Date     string `xml:"Dt"`
	DateTime string `xml:"DtTm"`
}

// A camtPart is an account, a balance or an entry.
type camtPart struct {
	camtSum
	IBAN    string `xml:"Id>IBAN"`
	Number  string `xml:"Id>Othr>Id"`
	Balance string `xml:"Tp>CdOrPrtry>Cd"`
	Status  struct {
		Text string `xml:",chardata"`
		Code string `xml:"Cd"` // from version 8
	} `xml:"Sts"`
	Booked     camtDate `xml:"BookgDt"`
	Valued     camtDate `xml:"ValDt"`
	Reference  string   `xml:"AcctSvcrRef"`
	Remark     string   `xml:"AddtlNtryInf"`
	Remittance []string `xml:"NtryDtls>TxDtls>RmtInf>Ustrd"`
}

func readCAMT(text string) (statements []*statement, err error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			numberRepeats(statements)
			return statements, nil
		} else if err != nil {
			return nil, err
		}
		start, _ := token.(xml.StartElement)
		line, _ := decoder.InputPos()
		switch name := start.Name.Local; {
		case name == "Stmt":
			statements = append(statements, &statement{line: line})
		case len(statements) > 0 && (name == "Acct" || name == "Bal" || name == "Ntry"):
			var part camtPart
			if err := decoder.DecodeElement(&part, &start); err != nil {
				return nil, err
			}
			if err := statements[len(statements)-1].addCAMT(name, line, &part); err != nil {
				return nil, table.LineError(line, "%w", err)
			}
		}
	}
}

func (s *statement) addCAMT(name string, line int, part *camtPart) error {
	trim := strings.TrimSpace
	if name == "Acct" {
		s.account = trim(cmp.Or(part.IBAN, part.Number))
		return nil
	}
	sign, known := map[string]string{"CRDT": "", "DBIT": "-"}[trim(part.Direction)]
	amount := parseAmount(sign + trim(part.Amount.Digits))
	if !known || amount == nil || strings.Contains(part.Amount.Digits, "-") {
		return fmt.Errorf("%.30q and %.30q are no amount with CRDT or DBIT", part.Amount.Digits, part.Direction)
	}
	switch kind := trim(part.Balance); {
	case name == "Ntry":
	case kind == "OPBD" || kind == "PRCD" && s.opening == nil:
		s.opening, s.currency = amount, part.Amount.Currency
		return nil
	case kind == "CLBD" || kind == "ITBD" && s.closing == nil: // a statement in pages has interim balances
		s.closing = amount
		return nil
	default:
		return nil
	}
	e := entry{line: line, amount: amount.String(), currency: part.Amount.Currency, description: part.Remark + strings.Join(part.Remittance, " ")}
	when := cmp.Or(part.Booked, part.Valued)
	e.date, e.clock, _ = strings.Cut(trim(cmp.Or(when.Date, when.DateTime)), "T")
	e.date = e.date[:min(len(e.date), len("2006-01-02"))] // a date may have a zone
	if strings.ContainsAny(part.Reference, "123456789") { // and not a filler such as NOTPROVIDED
		e.id = trim(part.Reference)
	}
	if status := trim(part.Status.Text + part.Status.Code); status != "BOOK" && status != "" {
		e.status = "pending"
	}
	s.entries = append(s.entries, e)
	return nil
}

// numberRepeats tells apart entries that share a reference, as a payment and its fee may.
func numberRepeats(statements []*statement) {
	for _, s := range statements {
		seen := map[string]int{}
		for i := range s.entries {
			if e := &s.entries[i]; e.id != "" && e.status == "" {
				seen[e.id]++
				if seen[e.id] > 1 {
					e.id += fmt.Sprint("/", seen[e.id])
				}
			}
		}
	}
}
