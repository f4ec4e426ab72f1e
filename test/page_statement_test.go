package test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"bankbalance/internal/testkit"
)

func TestPageExplainsABalance(t *testing.T) {
	t.Parallel()
	p, j := newTab(t), newJob(t)
	for _, value := range []string{
		`{"amount":722240.32,"time":"2021-04-01","id":"salary","currency":"eur"}`,
		`{"amount":-0.02,"time":"2021-04-02"}`,
		`{"amount":-40,"time":"2021-04-03"}`,
		`{"amount":-200.3,"time":"2021-04-05","id":"=rent"}`,
		`{"amount":30,"time":"2021-04-06","id":"card","command":"hold"}`,
		`{"amount":1000000,"time":"2021-04-07","id":"yacht","command":"withdraw"}`,
		`{"amount":5,"time":"2021-04-07","id":"dollars","currency":"usd"}`,
		`{"amount":1000,"time":"2021-04-08","id":"gift","command":"transfer","to":"B"}`,
	} {
		j.Send(j.in, testkit.Record("A", value))
	}
	a := j.start("--window", "1d")
	a.caller().await("/v1/accounts/A/transactions/gift", func(a answer) bool { return a.Outcome == "counted" })

	p.open(a.listen, "#/accounts/A")
	p.wantTexts("#summary :is(.figure, dd)", "721,000 EUR", "720,970", "30", "5", "2021-04-08 00:00:00")
	p.wantRows("#history",
		"2021-04-08 00:00:00 | gift transfer to B | -1,000.00 | 721,000.00",
		"2021-04-07 00:00:00 | yacht withdraw 1,000,000 Declined: insufficient_funds | 0.00 | 722,000.00",
		"2021-04-06 00:00:00 | card hold 30 | 0.00 | 722,000.00",
		"2021-04-05 00:00:00 | =rent | -200.30 | 722,000.00",
		" | 2 transactions not listed | -40.02 | 722,200.30",
		"2021-04-01 00:00:00 | salary | 722,240.32 | 722,240.32")
	p.wantCount("#history polyline", 1)
	p.wantDownload("#history", `file.split("\r\n").slice(4).join("\n")`,
		`"2021-04-05T00:00:00Z","'=rent",-200.3,722000,"EUR","counted",,,,,,,`+"\n"+
			`,,-40.02,722200.3,"EUR",,,,,,,,"2 transactions not listed"`+"\n"+
			`"2021-04-01T00:00:00Z","salary",722240.32,722240.32,"EUR","counted",,,,,,,`+"\n")

	const unknown = "no payment with this id"
	for _, c := range []struct{ id, outcome string }{
		{"salary ", "Counted"}, {"nothing", unknown}, {"dollars", "Dead letter: other_currency"}, {"..", unknown},
	} {
		p.fill("#id", c.id+kb.Enter)
		p.wantText("#find-id", c.outcome)
	}
	p.fill("#id", "yacht"+kb.Enter)
	p.fill("#at", "soon"+kb.Enter)
	p.wantText("#find-at", "Give a date or a time")
	p.fill("#at", "2021-04-03"+kb.Enter)
	p.wantText("#find-at", "The history lacks some of the account's transactions")
	p.fill("#at", "2021-04-04 14:30"+kb.Enter)
	p.wantText("#find-at", "722,200.30")
	p.do(chromedp.Reload())
	p.wantText("#find-at", "722,200.30 EUR", "3 transactions dated before 2021-04-04 14:30:00 UTC")
	p.wantText("#find-id", "Declined: insufficient_funds", "below the account's floor")
	p.look("statement", "light", 1280)
	p.look("statement-phone", "dark", 360)

	p.choose("Declined")
	p.wantTexts(".reasons code, .records a", "insufficient_funds", "A")

	for n := range 51 {
		j.Send(j.in, depositWithID("B", 1, fmt.Sprint(n)))
	}
	p.run(`location.hash = "#/accounts/B"`)
	p.wantTexts("#history .remark td:not(:empty)", "Brought forward from 2 older transactions", "1,001", "1,001")
	p.choose("Older")
	p.wantRows("#history", "2021-04-14 12:00:00 | 0 | 1 | 1,001", "2021-04-08 00:00:00 | gift credit from A | 1,000 | 1,000")
	p.wantFocus("History")
}
