package journal

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"pgregory.net/rapid"

	"bankbalance/internal/journal/journaltest"
	"bankbalance/internal/store"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A trial runs a journal beside a list of its entries, and a log that stands for Kafka.
type trial struct {
	*rapid.T
	hash    hasher
	disk    *journaltest.Disk
	journal *Journal
	writer  *Writer
	log     []numberedPage
	// Entry n has the id n, and n as its data; keys holds each one's key.
	keys      []string
	committed int
}

const smallTable = 12

func (t *trial) open() {
	t.journal = must(open(t.disk, t.hash, smallTable))
	for _, record := range t.log {
		must(0, t.journal.Apply(record.number, bytes.Clone(record.Page)))
	}
	t.writer, t.keys = t.journal.Writer(), t.keys[:t.committed]
}

func id(n int) ID { return ID{Space: byte(n % 2), Text: fmt.Append(nil, n/2)} }

func (t *trial) add(*rapid.T) {
	padding := strings.Repeat(" ", rapid.SampledFrom([]int{0, 300, 3000}).Draw(t.T, "padding"))
	for range rapid.IntRange(1, 30).Draw(t.T, "entries") {
		n, key := len(t.keys), rapid.SampledFrom([]string{"a", "a", "b", ""}).Draw(t.T, "key")
		if must(t.writer.Find([]byte(key), id(n))) != nil {
			t.Fatalf("id %d is found before it was added", n)
		}
		t.writer.Append(&Entry{Key: []byte(key), IDs: [2]ID{id(n)}, Lists: List(0).Bit() | List(9+n%2).Bit(), Data: fmt.Append(nil, n, padding)}, Never)
		t.keys = append(t.keys, key)
	}
}

func (t *trial) commit(*rapid.T) {
	for _, end := range []bool{false, true} {
		for number, page := range t.writer.Unsent(end) {
			must(0, page.Check())
			t.log = append(t.log, numberedPage{bytes.Clone(page), number})
		}
	}
	must(0, t.writer.Commit())
	t.committed = len(t.keys)
}

func (t *trial) crash(*rapid.T) {
	t.journal.Close()
	kept := rapid.IntRange(0, 10).Draw(t.T, "tenths kept")
	t.disk = t.disk.FirstWrites(len(t.disk.Writes) * kept / 10)
	t.open()
}

func numberOf(e *Entry) (n int) {
	must(fmt.Sscan(string(e.Data), &n))
	return n
}

func (t *trial) check(*rapid.T) {
	if len(t.keys) == 0 {
		return
	}
	for n := rapid.IntRange(0, len(t.keys)-1).Draw(t.T, "id"); n < len(t.keys) && n%5 != 4; n++ {
		if e := must(t.writer.Find([]byte(t.keys[n]), id(n))); e == nil || numberOf(e) != n {
			t.Fatalf("id %d gives %v", n, e)
		}
		if must(t.writer.Find([]byte("other"), id(n))) != nil {
			t.Fatalf("id %d is found under another key", n)
		}
		if found := must(t.journal.Reader().Find([]byte(t.keys[n]), id(n))) != nil; found != (n < t.committed) {
			t.Fatalf("a reader finds id %d: %v, with %d committed", n, found, t.committed)
		}
	}
	key, list := rapid.SampledFrom([]string{"a", "b"}).Draw(t.T, "key"), rapid.SampledFrom([]List{0, 10}).Draw(t.T, "list")
	split := rapid.IntRange(0, t.committed).Draw(t.T, "split")
	var want, got [2][]int // before the split and from it on
	for n, k := range t.keys[:t.committed] {
		if k == key && (list == 0 || n%2 == 1) {
			side := 0
			if n >= split {
				side = 1
			}
			want[side] = append(want[side], n)
		}
	}
	at := must(t.journal.Search([]byte(key), list, func(e *Entry) (bool, error) { return numberOf(e) >= split, nil }))
	for e, err := range t.journal.Backward([]byte(key), list, at) {
		got[0] = slices.Insert(got[0], 0, numberOf(must(e, err)))
	}
	for e, err := range t.journal.Forward([]byte(key), list, at) {
		got[1] = append(got[1], numberOf(must(e, err)))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("around %d the list has %v, want %v", split, got, want)
	}
}

func TestAJournalFollowsANaiveList(t *testing.T) {
	for name, hash := range map[string]hasher{
		"the real hash":        xxhash.Sum64,
		"a hash of two values": func(text []byte) uint64 { return uint64(len(text) % 2) },
	} {
		t.Run(name, rapid.MakeCheck(func(rt *rapid.T) {
			t := &trial{T: rt, hash: hash, disk: journaltest.NewDisk()}
			t.open()
			defer func() { t.journal.Close() }()
			rt.Repeat(map[string]func(*rapid.T){
				"add": t.add, "commit": t.commit, "crash": t.crash, "": t.check,
				"add and commit": func(rt *rapid.T) { t.add(rt); t.commit(rt) },
			})
		}))
	}
}

// fill commits the entries from one number up to another, each expiring at its number.
func fill(w *Writer, from, to int, expires func(n int) int64) {
	for n := from; n < to; n++ {
		w.Append(&Entry{Key: fmt.Append(nil, n%100), IDs: [2]ID{id(n)}, Lists: 1, Data: make([]byte, 60)}, expires(n))
	}
	must(0, w.Commit())
}

func (j *Journal) settle() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.indexing {
		j.progress.Wait()
	}
}

func TestSweepingLevelsTheDiskOffAndKeepsWhatNeverExpires(t *testing.T) {
	const step, window, pinned = 1000, 20_000, 5
	disk := journaltest.NewDisk()
	j := must(open(disk, xxhash.Sum64, 1000))
	defer j.Close()
	w, swept, peaks := j.Writer(), uint32(0), [2]int{}
	for n := 0; n < 20*window; n += step {
		swept = must(w.Sweep(swept, int64(n-window), 100))
		fill(w, n, n+step, func(n int) int64 {
			if n == pinned {
				return Never
			}
			return int64(n)
		})
		j.settle()
		size := 0
		for _, value := range disk.Values {
			size += len(value)
		}
		peaks[min(n/(4*window), 1)] = max(peaks[min(n/(4*window), 1)], size)
	}
	if peaks[1] > peaks[0]*5/4 || len(j.manifest.Runs) > 12 {
		t.Errorf("the disk grew from %d to %d bytes, with %d runs", peaks[0], peaks[1], len(j.manifest.Runs))
	}
	for n, want := range map[int]bool{pinned: true, 5000: false, 18 * window: false, 19 * window: true, 20*window - 1: true} {
		if found := must(w.Find(fmt.Append(nil, n%100), id(n))) != nil; found != want {
			t.Errorf("entry %d is found: %v", n, found)
		}
	}
}

func TestAMissingValueIsDamageAndNoNewID(t *testing.T) {
	for _, space := range []byte{pageSpace, runSpace} {
		disk := journaltest.NewDisk()
		j := must(open(disk, xxhash.Sum64, 100))
		fill(j.Writer(), 0, 1000, func(int) int64 { return Never })
		j.settle()
		maps.DeleteFunc(disk.Values, func(key string, _ []byte) bool { return key[0] == space })
		if _, err := j.Reader().Find([]byte("0"), id(0)); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("without the space %c: %v", space, err)
		}
	}
}

func TestTheFilterPassesFewStrangers(t *testing.T) {
	const ids = 100_000
	random, f, passed := rand.New(rand.NewPCG(1, 2)), newFilter(ids), 0
	for range ids {
		f.add(probeOf(random.Uint64() | idBit))
	}
	for range ids {
		if f.missing(probeOf(random.Uint64()|idBit)) == 0 {
			passed++
		}
	}
	if passed > ids/100 {
		t.Errorf("%d of %d strangers pass", passed, ids)
	}
}

func FuzzPage(f *testing.F) {
	f.Add([]byte(make(Page, headerBytes).add(&Entry{Key: []byte("a"), IDs: [2]ID{id(1), id(2)}, Lists: 300, Data: []byte("x")}, 1)))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if Page(raw).Check() != nil {
			return
		}
		again := make(Page, headerBytes)
		for e := range Page(raw).Entries(0) {
			again = again.add(e, Never)
		}
		if len(again) > len(raw) || (len(again) == headerBytes) != (len(raw) == headerBytes) {
			t.Fatalf("a page of %d bytes has entries of %d", len(raw), len(again))
		}
	})
}
