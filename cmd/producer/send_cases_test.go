package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

// A statementCase is a line of expected.json.
type statementCase struct {
	Files, Flags, Refused []string
	Want                  map[string]string
	Together              bool
	OrRefused             bool `json:"or_refused"`
}

// remedies holds, for a case that must be refused, the balances that its advice leads to.
var remedies = map[string]map[string]string{
	"january-february.csv": {"main": `{"count":3,"balance":993,"time":"2024-02-14T00:00:00Z"}`},
	"payees.csv":           {"main": `{"count":2,"balance":1988,"time":"2024-09-25T00:00:00Z"}`},
	"day-or-month.csv":     {"main": `{"count":2,"balance":-10,"time":"2024-05-04T00:00:00Z"}`},
	"two-currencies.csv":   {"main": `{"count":2,"balance":-150,"time":"2024-08-02T00:00:00Z"}`},
}

func TestSendStatementCases(t *testing.T) {
	cases, err := os.ReadFile(caseFile("expected.json"))
	testkit.Must(t, err)
	broker := testkit.NewBroker(t)
	for line := range strings.Lines(string(cases)) {
		var c statementCase
		testkit.Must(t, json.Unmarshal([]byte(line), &c))
		t.Run(strings.Join(slices.Concat(c.Files, c.Flags), " "), func(t *testing.T) {
			book, refusal := c.send(t, broker)
			for _, text := range c.Refused {
				if !strings.Contains(refusal, text) {
					t.Errorf("the refusal lacks %q: %s", text, refusal)
				}
			}
			if c.Refused != nil {
				c.Want, c.OrRefused = remedies[c.Files[0]], true
			}
			switch {
			case refusal != "" && (!c.OrRefused || len(book) > 0):
				t.Errorf("refused, after sending %v: %s", book, refusal)
			case refusal == "" && !maps.Equal(book, c.Want):
				t.Errorf("got %v, want %v", book, c.Want)
			case refusal != "" && c.Want != nil:
				c.follow(t, broker, refusal)
			}
		})
	}
}

// send runs the case's commands up to the first that is refused.
func (c statementCase) send(t *testing.T, broker *testkit.Broker, lastOnly ...string) (book map[string]string, refusal string) {
	topic, each := broker.Topic(3), 1
	if c.Together && lastOnly == nil {
		each = len(c.Files)
	}
	for files := range slices.Chunk(c.Files, each) {
		args := slices.Clone(c.Flags)
		for _, file := range files {
			args = append(args, caseFile(file))
		}
		if files[0] == c.Files[len(c.Files)-1] {
			args = append(args, lastOnly...)
		}
		if p := testkit.Run(t, "producer", sendTo(broker, topic, args...)...); p.Wait() != 0 {
			refusal = p.Stderr()
			break
		}
	}
	return bookOf(t, broker.Read(topic)), refusal
}

var (
	advisedFlags  = regexp.MustCompile(`(?:[Pp]ass|; or) (--[^;]*?)(?: if |; |\. Nothing)`)
	advisedSource = regexp.MustCompile(`send the second file alone, with --source "(.*?)"`)
	shellWord     = regexp.MustCompile(`(?:'[^']*'|\S)+`)
)

// follow types each piece of advice as it is printed. All must work, and one must give the right money.
func (c statementCase) follow(t *testing.T, broker *testkit.Broker, refusal string) {
	var books []map[string]string
	try := func(flags []string, lastOnly ...string) {
		again := c
		again.Flags = slices.Concat(c.Flags, flags)
		book, refused := again.send(t, broker, lastOnly...)
		if refused != "" && !strings.Contains(refused, "have one id") { // only the next file can refute that ids last
			t.Errorf("%q %q is advised, and refused: %s", flags, lastOnly, refused)
		}
		books = append(books, book)
	}
	for _, advice := range advisedFlags.FindAllStringSubmatch(refusal, -1) {
		flags := shellWord.FindAllString(advice[1], -1)
		for i := range flags {
			flags[i] = strings.ReplaceAll(flags[i], "'", "")
		}
		try(flags)
	}
	if advice := advisedSource.FindStringSubmatch(refusal); advice != nil {
		try(nil, "--source", advice[1])
	}
	if strings.Contains(refusal, "name it with --account") {
		try([]string{"--account", "main"})
	}
	if !slices.ContainsFunc(books, func(book map[string]string) bool { return maps.Equal(book, c.Want) }) {
		t.Errorf("the advice gives %v, want %v: %s", books, c.Want, refusal)
	}
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestSendSavesAFormatForTheNextFile(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "card.json")
	send := func(content string, flags ...string) *testkit.Process {
		return testkit.Run(t, "producer", append([]string{"send", "--dry-run", "--account", "main", writeFile(t, "card.csv", content)}, flags...)...)
	}
	const header = "Date,Description,Amount,Status\n"
	send(header+"03/14/2024,Shop,12.40,Fine\n", "--save-format", saved, "--money-out", "positive", "--booked", "Fine").WantExit(0)

	const april = header + `04/02/2024,Shop,"1,200",Fine` + "\n"
	send(april, "--format", saved).WantExit(0, "money out  1200", "2024-04-02")
	send(april, "--format", saved, "--date-order", "dmy").WantExit(0, "2024-02-04")
	send(april+"04/03/2024,Shop,5,Odd\n", "--format", saved).WantExit(1, "line 3", "--booked Odd")
	send("Date,Text,Sum\n04/02/2024,Shop,5\n", "--format", saved).WantExit(1, `no column "Amount"`)
	send(april, "--format", saved, "--save-format", writeFile(t, "march.csv", header)).WantExit(1, "not overwritten")
	send(april, "--format", writeFile(t, "typo.json", `{"money_ot":"positive"}`)).WantExit(1, "money_ot")
}

func TestSendKeepsACurrencyThatIsCertain(t *testing.T) {
	for amount, want := range map[string]string{"-€5": `"currency":"EUR"`, "-$5 usd": `"currency":"USD"`, "-$5": `/1"}`} {
		p := testkit.Run(t, "producer", "send", "--dry-run", "--account", "main", writeFile(t, "a.csv", "Date,Amount\n2024-03-14,"+amount))
		if p.WantExit(0); !strings.Contains(p.Stdout(), want) {
			t.Errorf("%s is sent as %s", amount, p.Stdout())
		}
	}
}
