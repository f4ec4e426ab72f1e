package book_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit/book"
)

const partitions = 4

var messy = book.Shape{Topic: "in", Seed: 7, Keys: 5, Partitions: partitions, BadOneIn: 10, Messy: true}

// results are what a program committed.
type results struct{ updates, dead []*kgo.Record }

func (r *results) update(key, value []byte) {
	record := &kgo.Record{Key: key, Value: value}
	record.Partition = int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(record, partitions))
	r.updates = append(r.updates, record)
}

func (r *results) refuse(in *kgo.Record) {
	letter := &kgo.Record{Key: in.Key, Value: in.Value}
	for _, h := range [][2]string{
		{"offset", fmt.Sprint(in.Offset)}, {"partition", fmt.Sprint(in.Partition)}, {"topic", in.Topic},
		{"reason", "bad"}, {"detail", "bad"}, {"timestamp", "1"},
	} {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: h[0], Value: []byte(h[1])})
	}
	r.dead = append(r.dead, letter)
}

func (r *results) judge(audit book.Audit) error {
	for _, update := range r.updates {
		if err := audit.Update(update); err != nil {
			return err
		}
	}
	for _, letter := range r.dead {
		if err := audit.DeadLetter(letter); err != nil {
			return err
		}
	}
	return audit.Complete()
}

// lose drops the first update from i on that lies between two others of its key, none of them a tombstone.
// A join's row may rightly begin or end with fewer updates, if its sides come in another order.
func (r *results) lose(i int) {
	runs := map[string][]int{}
	for ; ; i++ {
		key := string(r.updates[i].Key)
		if runs[key] = append(runs[key], i); r.updates[i].Value == nil {
			delete(runs, key)
		}
		if run := runs[key]; len(run) == 3 {
			r.updates = slices.Delete(r.updates, run[1], run[1]+1)
			return
		}
	}
}

// draw takes records from the book, and orders them as a program might meet them: one partition after another.
func draw(b book.Book, n int) (input []*kgo.Record) {
	for i := range n {
		input = append(input, b.Next())
		input[i].Offset = int64(i)
	}
	slices.SortStableFunc(input, func(a, b *kgo.Record) int { return int(b.Partition - a.Partition) })
	return input
}

// A model is a naive, correct program.
type model func(input []*kgo.Record) results

func balances(input []*kgo.Record) (r results) {
	type state struct {
		count  int
		sum    big.Rat
		latest time.Time
	}
	accounts, ids := map[string]*state{}, map[string]json.Number{}
	for _, in := range input {
		var tx struct {
			Name, ID string
			Amount   json.Number
			Time     time.Time
		}
		err := json.Unmarshal(in.Value, &tx)
		earlier, seen := ids[tx.ID]
		if err != nil || seen && earlier != tx.Amount {
			r.refuse(in)
		}
		if err != nil || seen {
			continue
		}
		if tx.ID != "" {
			ids[tx.ID] = tx.Amount
		}
		if accounts[tx.Name] == nil {
			accounts[tx.Name] = &state{}
		}
		a := accounts[tx.Name]
		amount, _ := new(big.Rat).SetString(string(tx.Amount))
		a.count++
		if a.sum.Add(&a.sum, amount); tx.Time.After(a.latest) {
			a.latest = tx.Time
		}
		digits, _ := a.sum.FloatPrec()
		r.update([]byte(tx.Name), fmt.Appendf(nil, `{"count":%d,"balance":%s,"time":%q}`, a.count, a.sum.FloatString(digits),
			strings.Replace(a.latest.Format("2006-01-02T15:04:05.000Z"), ".000Z", "Z", 1)))
	}
	return r
}

func filter(input []*kgo.Record) (r results) {
	for _, in := range input {
		if n, err := strconv.Atoi(string(in.Value)); err != nil {
			r.refuse(in)
		} else if n >= 10_000 {
			r.updates = append(r.updates, new(*in))
		}
	}
	return r
}

func count(input []*kgo.Record) (r results) {
	counts := map[int]int{}
	for _, in := range input {
		if word, err := strconv.Atoi(string(in.Value)); err != nil {
			r.refuse(in)
		} else {
			counts[word]++
			r.update(in.Value, fmt.Append(nil, counts[word]))
		}
	}
	return r
}

func join(kind book.JoinType) model {
	return func(input []*kgo.Record) (r results) {
		tables, hasRow := map[string]map[string]string{"in": {}, "in-right": {}}, map[string]bool{}
		for _, in := range input {
			key := string(in.Key)
			if in.Key == nil {
				r.refuse(in)
				continue
			}
			tables[in.Topic][key] = string(in.Value)
			left, right, had := tables["in"][key], tables["in-right"][key], hasRow[key]
			hasRow[key] = left != "" && (right != "" || kind != book.Inner) || right != "" && kind == book.Outer
			if hasRow[key] {
				r.update(in.Key, []byte(left+"-"+right))
			} else if had {
				r.update(in.Key, nil)
			}
		}
		return r
	}
}

func reshape(input []*kgo.Record) results {
	r := filter(input)
	passed := r.updates
	r.updates = nil
	for i, in := range passed {
		r.update(in.Value[:2], append([]byte("n"), in.Value...))
		r.updates[i].Headers, r.updates[i].Timestamp = in.Headers, in.Timestamp
	}
	return r
}

func sum(input []*kgo.Record) (r results) {
	sums := map[string]*big.Rat{}
	for _, in := range input {
		var term struct {
			Group  string
			Amount json.Number
		}
		if json.Unmarshal(in.Value, &term) != nil {
			r.refuse(in)
			continue
		}
		total, _ := new(big.Rat).SetString(string(term.Amount))
		sums[term.Group] = total.Add(total, cmp.Or(sums[term.Group], new(big.Rat)))
		decimals, _ := total.FloatPrec()
		r.update([]byte(term.Group), []byte(total.FloatString(decimals)))
	}
	return r
}

func lookup(input []*kgo.Record) (r results) {
	table := map[string]string{}
	for _, in := range input {
		switch {
		case in.Key == nil:
			r.refuse(in)
		case in.Topic == "in-right":
			table[string(in.Key)] = string(in.Value)
		default:
			r.update(in.Key, []byte(string(in.Value)+"-"+table[string(in.Key)]))
		}
	}
	return r
}

func TestLookupAuditWantsTheTableThatHasArrived(t *testing.T) {
	b := book.NewLookup(messy)
	before := draw(b, 100)
	b.TableHasArrived()
	after := draw(b, 100)
	for _, in := range after {
		in.Offset += 100
	}
	input := slices.Concat(before, after)
	if err := new(lookup(input)).judge(b.Audit()); err != nil {
		t.Fatal(err)
	}
	blind := rewritten(lookup, input, func(in *kgo.Record) {
		if in.Topic == "in-right" && in.Key != nil {
			in.Value = nil
		}
	})
	if blind.judge(b.Audit()) == nil {
		t.Error("a table that stays empty passes")
	}
}

// forgeries each spoil the results at a place i, which lies within both lists.
var forgeries = map[string]func(r *results, i int){
	"a lost update":      (*results).lose,
	"a lost last update": func(r *results, _ int) { r.updates = r.updates[:len(r.updates)-1] },
	"a repeated update":  func(r *results, i int) { r.updates = slices.Insert(r.updates, i, r.updates[i]) },
	"a wrong value":      func(r *results, i int) { r.updates[i].Value = append(bytes.Clone(r.updates[i].Value), '0') },
	"a wrong key":        func(r *results, i int) { r.updates[i].Key = []byte("acct-99") },
	"a wrong partition":  func(r *results, i int) { r.updates[i].Partition = (r.updates[i].Partition + 1) % partitions },
	"a wrong order":      func(r *results, _ int) { slices.Reverse(r.updates) },
	"a lost letter":      func(r *results, i int) { r.dead = slices.Delete(r.dead, i, i+1) },
	"a repeated letter":  func(r *results, i int) { r.dead = append(r.dead, r.dead[i]) },
	"a changed letter":   func(r *results, i int) { r.dead[i].Value = []byte("other") },
	"a wrong origin":     func(r *results, i int) { r.dead[i].Headers[0].Value = []byte("9999") },
	"a missing header":   func(r *results, i int) { r.dead[i].Headers = r.dead[i].Headers[:5] },
}

func TestAuditsPassRightResultsAndNoForgery(t *testing.T) {
	for name, job := range map[string]struct {
		book  book.Book
		model model
	}{
		"balance":    {book.NewBank(messy), balances},
		"filter":     {book.NewFilter(messy), filter},
		"reshape":    {book.NewReshaper(messy), reshape},
		"sum":        {book.NewSum(messy), sum},
		"lookup":     {book.NewLookup(messy), lookup},
		"count":      {book.NewCount(messy), count},
		"inner join": {book.NewJoin(messy, book.Inner), join(book.Inner)},
		"left join":  {book.NewJoin(messy, book.Left), join(book.Left)},
		"outer join": {book.NewJoin(messy, book.Outer), join(book.Outer)},
	} {
		input := draw(job.book, 300)
		right := job.model(input)
		if err := right.judge(job.book.Audit()); err != nil {
			t.Fatalf("%s: right results fail: %v", name, err)
		}
		for forgery, forge := range forgeries {
			for i := 0; i < len(right.dead); i += 3 {
				forged := job.model(input)
				if forge(&forged, i); forged.judge(job.book.Audit()) == nil {
					t.Errorf("%s: %s at %d passes", name, forgery, i)
				}
			}
		}
		decoyed := job.model(append(input, job.book.Decoy(), job.book.Decoy(), job.book.Decoy()))
		if decoyed.judge(job.book.Audit()) == nil {
			t.Errorf("%s: aborted input that counts passes", name)
		}
	}
}

// rewritten is the model's results for input whose values have been changed on the way.
func rewritten(m model, input []*kgo.Record, rewrite func(*kgo.Record)) results {
	copies := make([]*kgo.Record, len(input))
	for i, in := range input {
		copies[i] = new(*in)
		rewrite(copies[i])
	}
	return m(copies)
}

func TestBankAuditKnowsIDs(t *testing.T) {
	bank := book.NewBank(messy)
	input := draw(bank, 300)
	right := balances(input)

	ignoring := rewritten(balances, input, func(in *kgo.Record) { in.Value = bytes.Replace(in.Value, []byte(`"id"`), []byte(`"no"`), 1) })
	if ignoring.dead = right.dead; ignoring.judge(bank.Audit()) == nil {
		t.Error("a repeated id that counts twice passes")
	}
	silent := balances(input)
	silent.dead = slices.DeleteFunc(silent.dead, func(letter *kgo.Record) bool {
		return json.Valid(letter.Value) && !bytes.Contains(letter.Value, []byte("lots"))
	})
	if silent.judge(bank.Audit()) == nil {
		t.Error("a reused id without a dead letter passes")
	}
	for _, in := range input {
		eager := results{right.updates, slices.Clone(right.dead)}
		if eager.refuse(in); eager.judge(bank.Audit()) == nil {
			t.Errorf("one more dead letter for %s passes", in.Value)
		}
	}
}

func TestBankAuditSeesEachField(t *testing.T) {
	bank := book.NewBank(book.Shape{Keys: 1, Partitions: partitions, Cents: true, Padding: 100})
	input := draw(bank, 3)
	for _, field := range []string{`"count":`, `"balance":`, `"time":"`} {
		forged := balances(input)
		forged.updates[2].Value = bytes.Replace(forged.updates[2].Value, []byte(field), []byte(field+"1"), 1)
		if forged.judge(bank.Audit()) == nil {
			t.Errorf("%s passes", forged.updates[2].Value)
		}
	}
}

func TestBankAuditAllowsSkipsOnlyIfAsked(t *testing.T) {
	bank := book.NewBank(book.Shape{Keys: 1, Partitions: partitions})
	all := balances(draw(bank, 9)).updates
	skipping := func() book.Audit {
		audit := bank.Audit()
		audit.(*book.BankAudit).AllowSkips()
		return audit
	}
	for _, c := range []struct {
		updates []*kgo.Record
		audit   book.Audit
		pass    bool
	}{
		{all, bank.Audit(), true},
		{[]*kgo.Record{all[2], all[8]}, bank.Audit(), false},
		{[]*kgo.Record{all[2], all[8]}, skipping(), true},
		{[]*kgo.Record{all[2], all[7]}, skipping(), false},
		{[]*kgo.Record{all[2], all[2], all[8]}, skipping(), false},
	} {
		r := results{updates: c.updates}
		if err := r.judge(c.audit); (err == nil) != c.pass {
			t.Errorf("%d updates: got %v, want passing to be %t", len(c.updates), err, c.pass)
		}
	}
}

func TestFilterAuditSeesTimestampsAndHeaders(t *testing.T) {
	b := book.NewFilter(messy)
	input := draw(b, 100)
	for name, rewrite := range map[string]func(*kgo.Record){
		"new timestamps": func(in *kgo.Record) { in.Timestamp = in.Timestamp.Add(time.Millisecond) },
		"lost headers":   func(in *kgo.Record) { in.Headers = nil },
		"empty keys":     func(in *kgo.Record) { in.Key = append([]byte{}, in.Key...) },
	} {
		if forged := rewritten(filter, input, rewrite); forged.judge(b.Audit()) == nil {
			t.Errorf("%s pass", name)
		}
	}
}

func TestSpansAreChecked(t *testing.T) {
	// A jitter of one millisecond is none: the times are 12:20, 12:40 and 13:00.
	bank := book.NewBank(book.Shape{Seed: 1, Keys: 1, Partitions: partitions, Step: 20 * time.Minute, Jitter: time.Millisecond})
	input := draw(bank, 3)
	audit := bank.Audit()
	if right := balances(input); right.judge(audit) != nil {
		t.Fatal("right balances fail")
	}
	span := func(start, end string, records ...int) string {
		var in, out int
		for _, i := range records {
			var tx struct{ Amount int }
			if err := json.Unmarshal(input[i].Value, &tx); err != nil {
				t.Fatal(err)
			}
			in, out = in+max(tx.Amount, 0), out-min(tx.Amount, 0)
		}
		return fmt.Sprintf(`{"start":"2021-04-14T%s:00Z","end":"2021-04-14T%s:00Z","count":%d,"balance":%d,"in":%d,"out":%d}`,
			start, end, len(records), in-out, in, out)
	}
	for _, c := range []struct {
		spanner book.Spanner
		want    []string
	}{
		{book.Windows(time.Hour, time.Hour), []string{span("12:00", "13:00", 0, 1), span("13:00", "14:00", 2)}},
		{book.Windows(time.Hour, 30*time.Minute), []string{
			span("11:30", "12:30", 0), span("12:00", "13:00", 0, 1), span("12:30", "13:30", 1, 2), span("13:00", "14:00", 2)}},
		{book.Sessions(20 * time.Minute), []string{span("12:20", "13:00", 0, 1, 2)}},
		{book.Sessions(19 * time.Minute), []string{span("12:20", "12:20", 0), span("12:40", "12:40", 1), span("13:00", "13:00", 2)}},
	} {
		check := func(spans string) error {
			return audit.(*book.BankAudit).CheckSpans(c.spanner, func(string) ([]byte, error) {
				return fmt.Appendf(nil, `{%q:[%s]}`, c.spanner.Route, spans), nil
			})
		}
		right := strings.Join(c.want, ",")
		if err := check(right); err != nil {
			t.Errorf("%s fails: %v", right, err)
		}
		wrong := []string{strings.Join(c.want[:len(c.want)-1], ","), right + "," + c.want[0]}
		for _, field := range []string{"start", "end", "count", "balance", "in", "out"} {
			wrong = append(wrong, strings.ReplaceAll(right, `"`+field+`"`, `"other"`))
		}
		for _, spans := range wrong {
			if check(spans) == nil {
				t.Errorf("%s passes", spans)
			}
		}
	}
}
