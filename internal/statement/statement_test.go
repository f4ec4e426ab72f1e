package statement

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/tools/txtar"
	"pgregory.net/rapid"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, which is read later, may give another
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkText(content string, options Options) (*File, error) {
	return check(io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))), options)
}

// spell lists a file's transactions as testdata/shapes.txtar does.
func spell(t testing.TB, file *File) string {
	t.Helper()
	var all []string
	must(t, file.Each(func(tx *ledger.Transaction) error {
		at := ""
		if tx.Time != ledger.NoTime {
			at = strings.TrimSuffix(tx.Time.String(), "T00:00:00Z")
		}
		all = append(all, strings.TrimPrefix(fmt.Sprintf("%s:%s@%s", tx.Account, tx.Amount, at), "main:"))
		return nil
	}))
	return strings.Join(all, " ")
}

func wantRead(t *testing.T, content string, options Options, want string) *File {
	t.Helper()
	file, err := checkText(content, options)
	must(t, err)
	t.Cleanup(file.Close)
	if got := spell(t, file); got != want {
		t.Errorf("read as %s\n got %s\nwant %s", file.Plan, got, want)
	}
	return file
}

func wantRefusal(t *testing.T, content string, options Options, texts ...string) {
	t.Helper()
	file, err := checkText(content, options)
	if err == nil {
		t.Fatalf("not refused, but read as %s: %.200s", file.Plan, spell(t, file))
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q: %v", text, err)
		}
	}
}

type shape struct {
	name, content string
	options       Options
	notes         map[string]string
}

func readShapes(t testing.TB) (shapes []shape) {
	archive, err := txtar.ParseFile("testdata/shapes.txtar")
	must(t, err)
	for _, file := range archive.Files {
		s := shape{name: file.Name, notes: map[string]string{"account": "main"}}
		for line := range strings.Lines(string(file.Data)) {
			if note, isNote := strings.CutPrefix(strings.TrimSpace(line), "> "); isNote {
				name, value, _ := strings.Cut(note, " ")
				s.notes[name] = value
			} else {
				s.content += line
			}
		}
		s.options = Options{Account: strings.Trim(s.notes["account"], "-"), Source: s.notes["source"], Format: format.Format{
			DateOrder: notation.DateOrder(s.notes["date-order"]), DecimalMark: format.Mark(s.notes["decimal-mark"]),
			TimeZone: format.Zone(s.notes["zone"]), MoneyOut: format.Sign(s.notes["money-out"]),
		}}
		s.options.Format.Columns, err = format.ParseColumns(s.notes["columns"])
		must(t, err)
		if s.notes["columns"] == "sign=" {
			s.options.Format.MoneyOut = format.Negative // as the flag has it
		}
		shapes = append(shapes, s)
	}
	return shapes
}

func TestShapes(t *testing.T) {
	resaves := map[string]func(string) string{
		"as it is": func(s string) string { return s },
		"CRLF":     func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":       func(s string) string { return strings.ReplaceAll(strings.TrimSuffix(s, "\n"), "\n", "\r") },
		"UTF-16":   func(s string) string { return encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), s) },
	}
	for _, s := range readShapes(t) {
		t.Run(s.name, func(t *testing.T) {
			for how, resave := range resaves {
				if s.judge(t, resave(s.content)); t.Failed() {
					t.Fatal("saved with", how)
				}
			}
		})
	}
}

func (s *shape) judge(t *testing.T, content string) {
	options := s.options
	if texts, refused := s.notes["refuse"]; refused {
		wantRefusal(t, content, options, strings.Split(texts, " | ")...)
		if s.notes["advice"] == "" {
			return
		}
		_, err := checkText(content, options)
		options.Format = options.Format.With(advice(t, err, s.notes["advice"]))
	}
	file := wantRead(t, content, options, s.notes["want"])
	if file.Plan.Table.Bank == "" && options.Format.CountLines == nil {
		wantRead(t, content, Options{Account: options.Account, Source: options.Source, Format: saveAndLoad(t, file.Plan.Saved())}, s.notes["want"])
	}
	var lines []string
	for _, row := range file.Skipped {
		lines = append(lines, strconv.Itoa(row.Line))
	}
	if want, stated := s.notes["skip"]; stated && strings.Join(lines, " ") != want {
		t.Errorf("skipped lines %s, want %s", lines, want)
	}
}

// advice finds, among the readings of a refusal, the one with those flags.
func advice(t *testing.T, err error, flags string) format.Format {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		for _, reading := range refusal.Readings {
			if reading.Flags == flags {
				return reading.added
			}
		}
	}
	t.Fatalf("%s is not among the advice: %v", flags, err)
	return format.Format{}
}

func saveAndLoad(t *testing.T, f format.Format) (loaded format.Format) {
	text, err := json.Marshal(f)
	must(t, err)
	must(t, json.Unmarshal(text, &loaded))
	return loaded
}

func encode(t *testing.T, e encoding.Encoding, text string) string {
	encoded, err := e.NewEncoder().String(text)
	must(t, err)
	return encoded
}

func TestEncodings(t *testing.T) {
	windows, main := charmap.Windows1252, Options{Account: "main"}
	wantRead(t, encode(t, windows, "Date;Libellé;Débit (€);Crédit (€)\n14/03/2024;Café;1,50;\n"), main, "-1.5@2024-03-14")
	wantRefusal(t, encode(t, windows, "Datum;Betrag;Währung\n14.03.2024;1;EUR\n14.03.2024;1;USD\n"), main, "EUR", "USD")
	wantRefusal(t, encode(t, windows, "Date,Amount\n2024-03-14,£1\n"), main, "line 2", "--encoding")
	wantRefusal(t, encode(t, windows, "Date,Amount,Currency\n2024-03-14,1,£\n2024-03-14,1,€\n"), main, "line 2", "--encoding")

	batch := encode(t, windows, "name,amount,time\nJosé,1,2024-03-14\n")
	wantRefusal(t, batch, Options{}, "line 2", "--encoding")
	wantRead(t, batch, Options{Format: format.Format{Encoding: "cp1252"}}, "José:1@2024-03-14")
	wantRead(t, "name,amount,time\nJose\u0301,1,2024-03-14\n", Options{}, "José:1@2024-03-14")

	statement := encode(t, korean.EUCKR, "거래일자,구분,금액\n2024-03-14,출금,500\n")
	wantRefusal(t, statement, main, "--encoding")
	wantRead(t, statement, Options{Account: "main", Format: format.Format{Encoding: "euc-kr"}}, "-500@2024-03-14")
	wantRefusal(t, encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "Date,Amount\n"), main, "--encoding")
}

func TestOtherFilesAndLimits(t *testing.T) {
	const top = "Date,Amount,Memo\n2024-03-14,1,"
	for content, text := range map[string]string{
		"":                     "empty",
		"%PDF-1.7":             "PDF",
		"\xd0\xcf\x11\xe0\xa1": ".xls",
		"<html><table>":        "HTML",
		"PK\x03\x04 cut short": "workbook",
		top + strings.Repeat("x", 2*table.MaxLineBytes):                "longer than 1 MB",
		top + strings.Repeat(",", table.MaxColumns):                    "1000 cells",
		`{"memo":"` + strings.Repeat("x", 2*table.MaxLineBytes):        "longer than 1 MB",
		`{"memo":` + strings.Repeat("[", 100_000):                      "not valid JSON",
		"id,date,amount\n" + strings.Repeat("7", 1025) + ",20240314,1": "1024 bytes",
	} {
		wantRefusal(t, content, Options{Account: "main"}, text)
	}
}

func ids(t testing.TB, content string, options Options) (all []string) {
	file, err := checkText(content, options)
	must(t, err)
	defer file.Close()
	must(t, file.Each(func(tx *ledger.Transaction) error {
		all = append(all, string(tx.Account)+" "+string(tx.ID))
		return nil
	}))
	return all
}

// A change to these ids would make every file that was ever sent count again.
func TestIDsNeverChange(t *testing.T) {
	const content = "name,amount,time,id\na,-3.50,2024-02-14,\nb,-3.5,2024-02-14,\na,(3.5),14 Feb 2024,\na,1,2024-02-14,x\n"
	want := []string{"a 1707868800000/-3.5/1", "b 1707868800000/-3.5/1", "a 1707868800000/-3.5/2", "a x"}
	if got := ids(t, content, Options{}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	want = []string{"a s:1707868800000/-3.5/1", "b s:1707868800000/-3.5/1", "a s:1707868800000/-3.5/2", "a s:x"}
	if got := ids(t, content, Options{Source: "s"}); !slices.Equal(got, want) {
		t.Errorf("with a source: got %q, want %q", got, want)
	}
}

func TestAColumnOfZonesChangesNoID(t *testing.T) {
	const rows = "\n2024-11-03,01:30:00,PDT,-5\n2024-11-03,01:30:00,PST,-5\n"
	for _, zone := range []format.Zone{"", "+01:00"} {
		options := Options{Account: "main", Format: format.Format{TimeZone: zone}}
		got, want := ids(t, "Date,Time,TimeZone,Amount"+rows, options), ids(t, "Date,Time,Other,Amount"+rows, options)
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAGrownFileKeepsItsIDs(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rows := rapid.SliceOf(rapid.StringMatching(`[ab],[12],2024-03-1[45]\n`)).Draw(r, "rows")
		part := rows[:rapid.IntRange(0, len(rows)).Draw(r, "part")]
		grown := rapid.Permutation(rows).Draw(r, "order")
		before, after := ids(t, "name,amount,time\n"+strings.Join(part, ""), Options{}), ids(t, "name,amount,time\n"+strings.Join(grown, ""), Options{})
		slices.Sort(after)
		if len(slices.Compact(after)) != len(rows) {
			r.Fatalf("%d rows got the ids %q", len(rows), after)
		}
		for _, id := range before {
			if !slices.Contains(after, id) {
				r.Fatalf("%q would count twice", id)
			}
		}
	})
}

func TestSummary(t *testing.T) {
	file, err := checkText("id,account,date,amount\n1,a,2024-03-15,€5\n1,a,2024-03-15,€5\n1,b,2024-03-14,-2.5\n,b,2024-03-16,1\n", Options{})
	must(t, err)
	got := fmt.Sprint(file.Rows, file.Accounts, file.In, file.Out, file.First, file.Last, file.OwnIDs, file.RepeatedIDs, " ", file.Currency)
	if want := "4 2 11 2.5 2024-03-14T00:00:00Z 2024-03-16T00:00:00Z 3 1 €"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOpening(t *testing.T) {
	for rows, want := range map[string]string{
		"2024-03-13,-5,\n2024-03-14,20,1015\n2024-03-15,-1,1014":                     "1000",
		"2024-03-15,-1,1014\n2024-03-14,20,1015\n2024-03-13,-5,":                     "1000",
		"2024-03-14,12,88\n2024-03-15,-50,138\n2024-03-16,8,130":                     "100",
		"2024-03-15,50,138\n2024-03-15,-8,130\n2024-03-14,-1,100\n2024-03-14,-12,88": "101",
		"2024-03-13,5,5": "0",
	} {
		file, err := checkText("Date,Amount,Balance\n"+rows, Options{Account: "main"})
		must(t, err)
		if file.Close(); file.Opening.String() != want {
			t.Errorf("%q opens with %s, want %s", rows, file.Opening, want)
		}
	}
}

func TestAFileLargerThanTheSpoolsMemory(t *testing.T) {
	const rows, accounts = 20_000, 7
	account := func(i int) string { return strings.Repeat("a", 1000) + strconv.Itoa(i%accounts) }
	var content bytes.Buffer
	content.WriteString("name,amount,time\n")
	for i := range rows {
		fmt.Fprintf(&content, "%s,1,2024-03-14\n", account(i))
	}
	file, err := checkText(content.String(), Options{})
	must(t, err)
	defer file.Close()
	n := 0
	must(t, file.Each(func(tx *ledger.Transaction) error {
		if want := fmt.Sprint("1710374400000/1/", n/accounts+1); string(tx.ID) != want || string(tx.Account) != account(n) {
			return fmt.Errorf("row %d has the id %s, want %s", n, tx.ID, want)
		}
		n++
		return nil
	}))
	if n != rows || file.Accounts != accounts || file.spool.file == nil {
		t.Errorf("%d rows of %d accounts, with the temporary file %v", n, file.Accounts, file.spool.file)
	}
	wantRefusal(t, content.String()+"a,x,2024-03-14\n", Options{}, "line 20002")
}

func TestAFieldThatFirstComesLate(t *testing.T) {
	content := strings.Repeat(`{"name":"a","amount":1,"time":"2024-03-14"}`+"\n", 2000) + `{"name":"a","amount":7,"time":"2024-03-14","status":"failed"}`
	file, err := checkText(content, Options{})
	must(t, err)
	if file.Rows != 2000 || len(file.Skipped) != 1 {
		t.Errorf("%d rows count, and %v are skipped", file.Rows, file.Skipped)
	}
}

func TestCensusPastItsSet(t *testing.T) {
	const names = 100_000
	c := newCensus()
	for i := range 2 * names {
		c.add([]byte(strconv.Itoa(i % names)))
	}
	if got := c.count(); got != names {
		t.Errorf("counted %d names, want %d", got, names)
	}
}

// FuzzFile holds that whatever is accepted is something that the balancer counts, and is what the summary says.
func FuzzFile(f *testing.F) {
	for _, s := range readShapes(f) {
		f.Add(s.content, s.options.Account != "", s.notes["columns"])
	}
	f.Fuzz(func(t *testing.T, content string, isStatement bool, columns string) {
		var options Options
		if isStatement {
			options.Account = "main"
		}
		options.Format.Columns, _ = format.ParseColumns(columns)
		file, err := checkText(content, options)
		if err != nil {
			return
		}
		defer file.Close()
		var parser ledger.Parser
		rest := file.In.Add(file.Out.Neg())
		must(t, file.Each(func(tx *ledger.Transaction) error {
			read, err := parser.Parse(nil, tx.AppendJSON(nil))
			rest = rest.Add(read.Amount.Neg())
			return err
		}))
		if rest.Sign() != 0 && file.Commands == nil { // commands have no sums
			t.Errorf("the summary is off by %s", rest)
		}
	})
}

func BenchmarkBatch(b *testing.B) {
	const rows = 500_000
	var content strings.Builder
	content.WriteString("name,amount,time\n")
	for i := range rows {
		fmt.Fprintf(&content, "account-%d,%d.%02d,%s\n", i%10_000, i%2000-1000, i%100, ledger.Time(1_700_000_000_000+i*1000))
	}
	var value []byte
	for b.Loop() {
		file, err := checkText(content.String(), Options{})
		must(b, err)
		must(b, file.Each(func(tx *ledger.Transaction) error {
			value = tx.AppendJSON(value[:0])
			return nil
		}))
		file.Close()
	}
	b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkStatement(b *testing.B) {
	const rows = 500_000
	var content strings.Builder
	content.WriteString("Date,Type,Description,Amount\n")
	for i := range rows {
		fmt.Fprintf(&content, "2024-03-%02d,%s,%s %d,%d.%02d\n", i%28+1, []string{"Card payment", "Transfer", "ACH Credit"}[i%3],
			[]string{"Corner Grocer Ltd", "AMAZON MKTP US", "Salary for March", "Café de la Gare"}[i%4], i, i%2000-1000, i%100)
	}
	for b.Loop() {
		file, err := checkText(content.String(), Options{Account: "main"})
		must(b, err)
		file.Close()
	}
}
