package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

func caseFile(name string) string { return testkit.Path("internal/statement/testdata/cases/" + name) }

func sendTo(broker *testkit.Broker, topic string, args ...string) []string {
	return append([]string{"send", "--bootstrap-server", broker.Addr, "--topic", topic}, args...)
}

func pipeInto(t *testing.T, input string, args ...string) *testkit.Process {
	command := testkit.Command(t, "producer", args...)
	command.Stdin = strings.NewReader(input)
	return testkit.StartCommand(t, command)
}

func wantKeysAndValues(t *testing.T, records []*kgo.Record, want ...string) {
	t.Helper()
	var got []string
	for _, record := range records {
		key := string(record.Key)
		if record.Key == nil {
			key = "(null)"
		}
		got = append(got, key+"="+string(record.Value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the topic holds %q, want %q", got, want)
	}
}

// bookOf adds records up as the contract says, with none of the product's arithmetic.
func bookOf(t *testing.T, records []*kgo.Record) map[string]string {
	type account struct {
		ids     map[string]bool
		balance big.Rat
		time    string
	}
	accounts, book := map[string]*account{}, map[string]string{}
	for _, record := range records {
		var value struct {
			Name, Time, ID string
			Amount         json.Number
		}
		testkit.Must(t, json.Unmarshal(record.Value, &value))
		amount, ok := new(big.Rat).SetString(value.Amount.String())
		if !ok || value.ID == "" || value.Name != string(record.Key) || record.Partition != testkit.Home(value.Name, 3) {
			t.Fatalf("partition %d has %s=%s", record.Partition, record.Key, record.Value)
		}
		if accounts[value.Name] == nil {
			accounts[value.Name] = &account{ids: map[string]bool{}}
		}
		if a := accounts[value.Name]; !a.ids[value.ID] {
			a.ids[value.ID], a.time = true, max(a.time, value.Time)
			decimals, _ := a.balance.Add(&a.balance, amount).FloatPrec()
			book[value.Name] = fmt.Sprintf(`{"count":%d,"balance":%s,"time":%q}`, len(a.ids), a.balance.FloatString(decimals), a.time)
		}
	}
	return book
}

func TestSendChecksEveryFileFirst(t *testing.T) {
	broker := testkit.NewBroker(t)
	topic := broker.Topic(1)
	testkit.Run(t, "producer", sendTo(broker, topic, caseFile("batch.csv"), caseFile("bad-row.csv"))...).
		WantExit(1, "bad-row.csv: line 4", "Nothing was sent")
	wantKeysAndValues(t, broker.Read(topic))
}

func TestSendDryRunAndSummary(t *testing.T) {
	p := testkit.Run(t, "producer", "send", "--dry-run", "--bootstrap-server", testkit.FreeAddr(t),
		"--account", "main", "--source", "may", "--time-zone", "+02:00", caseFile("parentheses.csv"))
	p.WantExit(0, "3 rows, 1 account", "money in   1750.06", "money out  161", "2024-04-30T22:00:00Z to 2024-05-20T22:00:00Z",
		"pending: line 2", `equal rows numbered, within source "may"`, "nothing sent")
	lines := strings.Split(p.Stdout(), "\n")
	if want := `{"name":"main","amount":-85,"time":"2024-05-20T22:00:00Z","id":"may:1716242400000/-85/1","row_digest":"`; len(lines) != 4 || !strings.HasPrefix(lines[0], want) {
		t.Errorf("got %q, want three lines from %s", lines, want)
	}
}

func TestSendTakesTheFlagsThatSettleDoubts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "doubts.csv")
	testkit.Must(t, os.WriteFile(path, []byte("When;Who;Much\n03/04/2024;Jos\xe9;1,234\n"), 0o600))
	p := testkit.Run(t, "producer", "send", "--dry-run", "--date-order", "MDY", "--decimal-mark", ",", "--encoding", "cp1252",
		"--columns", "date=When,account=2,amount=Much", path)
	if p.WantExit(0); !strings.HasPrefix(p.Stdout(), `{"name":"José","amount":1.234,"time":"2024-03-04T00:00:00Z"`) {
		t.Errorf("got %s", p.Stdout())
	}
}

func TestSendNamesTheOpeningBalance(t *testing.T) {
	pipeInto(t, "Date,Amount,Balance\n2024-03-14,2314.31,3314.31\n", "send", "--dry-run", "--account", "main", "/dev/stdin").
		WantExit(0, "opening    1000; accounts start at zero", "closing    3314.31")
}

func TestSendReadsAPipeAsAFile(t *testing.T) {
	pipeInto(t, "name,amount,time\na,1,2024-03-14\n", "send", "--dry-run", "/dev/stdin").WantExit(0, "1 row, 1 account")
}

func TestSendRefusesFlagsThatWouldBeIgnored(t *testing.T) {
	for _, flags := range []string{
		"--key-separator :", "--raw --account a", "--source s", "--time-zone Asia/Seoul", "- a.csv", "--date-order dym a.csv",
		"--decimal-mark ; a.csv", "--time-zone Mars a.csv", "--encoding ebcdic a.csv", "--columns cost=1 a.csv",
		"--money-out both a.csv", "--skip-lines 2 a.csv b.csv", "--save-format f.json a.csv b.csv",
	} {
		testkit.Run(t, "producer", append([]string{"send", "--dry-run"}, strings.Fields(flags)...)...).WantExit(2)
	}
}

func TestSendStandardInputStopsAtABadLine(t *testing.T) {
	broker := testkit.NewBroker(t)
	topic := broker.Topic(1)
	const good = `{"Name": "a", "amount": 1.50, "memo": "x"}`
	pipeInto(t, good+"\r\n\n"+good+"\n"+`{"name":"a","amount":"3O"}`+"\n"+good, sendTo(broker, topic)...).
		WantExit(1, "line 4", "3O", "Sent 2 records")
	wantKeysAndValues(t, broker.Read(topic), "a="+good, "a="+good)
}

func TestSendStandardInputAsItIsTyped(t *testing.T) {
	broker := testkit.NewBroker(t)
	topic := broker.Topic(1)
	input, typed, err := os.Pipe()
	testkit.Must(t, err)
	defer input.Close()
	defer typed.Close()
	command := testkit.Command(t, "producer", sendTo(broker, topic, "--account", "a")...)
	command.Stdin = input
	p := testkit.StartCommand(t, command)
	_, err = io.WriteString(typed, `{"amount":1}`+"\n"+`{"amount":2}`)
	testkit.Must(t, err)
	broker.Await(topic, 1)
	p.Signal(syscall.SIGINT)
	p.WantExit(1, "before the end of the input, after 1 record")
	wantKeysAndValues(t, broker.Read(topic), `a={"amount":1}`)
}

func TestSendRaw(t *testing.T) {
	broker := testkit.NewBroker(t)
	keyless, keyed := broker.Topic(1), broker.Topic(1)
	pipeInto(t, " not JSON \r\n\nlast", sendTo(broker, keyless, "--raw")...).WantExit(0, "Sent 3 records")
	wantKeysAndValues(t, broker.Read(keyless), "(null)= not JSON ", "(null)=", "(null)=last")
	pipeInto(t, "a::b::c\n::d\nnone\ne::f\n", sendTo(broker, keyed, "--raw", "--key-separator", "::")...).WantExit(1, "line 3", "Sent 2 records")
	wantKeysAndValues(t, broker.Read(keyed), "a=b::c", "=d")
	pipeInto(t, strings.Repeat("x", 2<<20), "send", "--raw", "--dry-run").WantExit(1, "line 1", "longer than 1 MB")
}
