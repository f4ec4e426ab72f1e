package opening

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"bankbalance/internal/statement/table"
)

func TestAFileIsReadRightOrRefusedWithTheCause(t *testing.T) {
	const head = "name,balance\n"
	for text, want := range map[string]string{
		head + "A,1234.50\n007,-2\n":                                        "A=1234.5 007=-2 ",
		"\uFEFFName;Balance;Currency\r\nA;1.234,50;eur\r\n;;\r\nB;(2);\r\n": "A=1234.5EUR B=-2 ",
		"Balances, May\n\nbalance\tname\n1,234\tA\n$0.50\tB\n":              "A=1234 B=0.5 ",
		"name,count,balance,currency,time\nA,3,70,EUR,2024-01-01\n":         "A=70EUR ",
		head + "A,1.234\n":                  "line 2: the balance \"1.234\" can be read in two ways",
		head + "A,1.5\nB,\"2,5\"\n":         "line 3: the balance \"2,5\" is no number",
		head + "A,1,234.50\n":               "line 2: \"234.50\" stands in column 3",
		"name,balance,side\nA,5,debit\n":    "\"debit\" stands in column 3",
		"name,balance,balance\nA,5,6\n":     "\"6\" stands in column 3",
		head + "A,5\nTotal,5\n":             "looks like a total",
		head + "A,5\n,5\n":                  "no name",
		head + "'-A,5\n":                    "apostrophe",
		"name,balance,currency\nA,5,EUR.\n": "no code",
		head + "A,\n":                       "no number",
		head + "A,5 DR\n":                   "word for its sign",
		head + "A,1.23457E+11\n":            "lost digits",
		head + "1.23457E+11,5\n":            "save that column as text",
		head + "A,€5\nB,£5\n":               "is not in",
		"name,balance,currency\nA,€5,USD\n": "is not in USD",
		head + "Jos\xe9,5\n":                "--encoding",
		"A,5\n" + head + "B,6\n":            "above the header",
		"A,5\nB,6\n":                        "no header",
	} {
		got := ""
		file := table.File{Bytes: io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), Encoding: unicode.UTF8}
		err := Read(file, "", func(a Account) error {
			got += fmt.Sprintf("%s=%s%s ", a.Name, a.Balance, a.Currency)
			return nil
		})
		if (err == nil && got != want) || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
}
