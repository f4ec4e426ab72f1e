package statement

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bankbalance/internal/ledger"
)

func TestABatchOfCommandsIsReadAsItStands(t *testing.T) {
	const header = "Account,ID,Command,Amount,To,Of,Type\n"
	for content, want := range map[string]string{
		"\ufeffPayroll\n\n" + header + "A,1,,100\r\nA,2,Transfer,2.50,B,,debit\r\nA,3,release,,,h\r\n": `{"name":"A","amount":100,"id":"1"}` +
			`{"name":"A","amount":2.5,"id":"2","command":"transfer","to":"B"}{"name":"A","id":"3","command":"release","of":"h"}`,
		`[{"name":"A","id":7,"command":"floor","amount":-5,"time":1714640400}]`: `{"name":"A","amount":-5,"time":"2024-05-02T09:00:00Z","id":"7","command":"floor"}`,
		header + "A,1,tranfser,5,B\n":                                           `line 2: the command "tranfser" is none of`,
		header + "A,1,withdraw,5\nA,,,5\n":                                      "line 3: the row has no id",
		header + "A,1,,5,,,debit\nA,2,withdraw,5\n":                             `line 2: "debit" in the column "type" would be ignored`,
		header + "A,1,withdraw,1,000.00,B,,,x\n":                                "in no column of the header",
		"name;id;command;amount\nA;1;withdraw;1.000\n":                          "may mark thousands",
		"name;id;command;amount\nA;1;withdraw;1000,50\n":                        "is not a number",
	} {
		path := filepath.Join(t.TempDir(), "batch")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		var got []byte
		files, err := Check(t.Context(), []string{path}, Options{})
		if err == nil {
			err = files[0].Each(func(tx *ledger.Transaction) error {
				got = tx.AppendJSON(got)
				return nil
			})
		}
		if string(got) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gives %s, %v; want %s", content, got, err, want)
		}
	}
}
