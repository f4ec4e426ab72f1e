package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

type mark int

func (m mark) MarshalBinary() ([]byte, error) { return []byte(strconv.Itoa(int(m))), nil }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A history is a seeded run of commits. Replaying it from a checkpoint stands for Kafka.
type history [][]Row

func newHistory(seed uint64, commits, keys int) (h history) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range commits {
		var rows []Row
		for range 300 {
			row := Row{Key: fmt.Appendf(nil, "k%d", random.IntN(keys))}
			switch n := random.IntN(1000); {
			case n == 0:
				row.Value = bytes.Repeat([]byte{byte(len(h))}, 70_000)
			case n > 100:
				row.Value = bytes.Repeat([]byte{byte(len(h))}, random.IntN(300))
			}
			rows = append(rows, row)
		}
		h = append(h, rows)
	}
	return h
}

func (h history) apply(t *testing.T, table *Table, from, to int) {
	var changes Changes
	for i := from; i < to; i++ {
		for _, row := range h[i] {
			_, err := table.Get(&changes, row.Key)
			must(t, err)
			changes.Put(row.Key, row.Value)
		}
		must(t, table.Apply(&changes, mark(i+1), len(h[i])))
	}
}

// check holds reads and a paged scan against a plain map of the first n commits.
func (h history) check(t *testing.T, table *Table, n int) {
	t.Helper()
	model := map[string][]byte{}
	for _, row := range slices.Concat(h[:n]...) {
		model[string(row.Key)] = row.Value
	}
	var want, got []string
	for _, key := range slices.Sorted(maps.Keys(model)) {
		value, err := table.Read([]byte(key))
		must(t, err)
		if !bytes.Equal(value, model[key]) || (value == nil) != (model[key] == nil) {
			t.Fatalf("%s has %d bytes, want %d", key, len(value), len(model[key]))
		}
		if value != nil && strings.HasPrefix(key, "k1") {
			want = append(want, key+string(value))
		}
	}
	for from := []byte(nil); ; {
		rows, err := table.Scan([]byte("k1"), from, 37)
		must(t, err)
		if len(rows) == 0 {
			break
		}
		for _, row := range rows {
			got, from = append(got, string(row.Key)+string(row.Value)), slices.Concat(row.Key, []byte{0})
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the scan gave %d rows, want %d, or others", len(got), len(want))
	}
}

// reopen opens dir and brings its table up to commit n. It returns the checkpoint found.
func (h history) reopen(t *testing.T, dir string, n int) (*Store, *Table, int) {
	s, err := Open(dir, smallTableBytes)
	must(t, err)
	table, checkpoint, err := s.Table(3)
	if err == nil {
		_, err = table.Scan(nil, nil, 1<<20)
	}
	if errors.Is(err, ErrDamaged) {
		must(t, s.Discard())
		return h.reopen(t, dir, n)
	}
	must(t, err)
	from, _ := strconv.Atoi(string(checkpoint))
	h.apply(t, table, from, n)
	return s, table, from
}

func TestTableMatchesAMapThroughEvictionsAndRestarts(t *testing.T) {
	h, dir := newHistory(1, 120, 10_000), t.TempDir()
	for n := 30; n <= len(h); n += 30 {
		s, table, from := h.reopen(t, dir, n)
		if from != n-30 {
			t.Fatalf("a clean stop at commit %d left the checkpoint %d", n-30, from)
		}
		h.check(t, table, n)
		if stats := s.Stats(); stats.DiskReads == 0 || stats.CacheBytes > smallTableBytes {
			t.Fatalf("the cache should have overflowed and stayed within its share: %+v", stats)
		}
		must(t, s.Close(time.Minute))
	}
}

// Few keys in an ample cache are updated, grown, deleted and set again, before and after they are written.
func TestScanSeesEachCommitWhateverTheDiskHas(t *testing.T) {
	h := newHistory(2, 24, 400)
	s, err := Open(t.TempDir(), 1<<30)
	must(t, err)
	table, _, err := s.Table(3)
	must(t, err)
	for n := 1; n <= len(h); n++ {
		h.apply(t, table, n-1, n)
		if h.check(t, table, n); n%3 == 0 {
			must(t, table.Flush())
		}
	}
	must(t, s.Close(time.Minute))
}

func TestUncommittedChangesStayHidden(t *testing.T) {
	s, table, _ := history{}.reopen(t, t.TempDir(), 0)
	var changes Changes
	changes.Put([]byte("a"), []byte("1"))
	own, _ := table.Get(&changes, []byte("a"))
	others, _ := table.Read([]byte("a"))
	if string(own) != "1" || others != nil {
		t.Errorf("the owner sees %q and others %q", own, others)
	}
	must(t, s.Close(time.Minute))
}

// Whichever write of a flush is the first to fail, the checkpoint on disk covers no missing value.
func TestCheckpointFollowsItsValues(t *testing.T) {
	const keys = 20_000
	for _, writes := range []uint64{1, 2, 3, 4, 5, 100} {
		allowed := writes
		dir := t.TempDir()
		s, err := Open(dir, 1<<30)
		must(t, err)
		table, _, err := s.Table(0)
		must(t, err)
		var changes Changes
		for i := range keys {
			changes.Put([]byte(strconv.Itoa(i)), []byte("v"))
		}
		s.disk.mu.Lock()
		s.disk.room = func() error {
			if s.disk.serial > allowed {
				allowed = math.MaxUint64 // room again, so that Close closes Badger
				return ErrDiskFull
			}
			return nil
		}
		s.disk.mu.Unlock()
		must(t, table.Apply(&changes, mark(1), keys))
		finished := s.Close(time.Minute) == nil

		s, err = Open(dir, 1<<30)
		must(t, err)
		_, checkpoint, err := s.Table(0)
		must(t, err)
		if held := s.Stats().CacheEntries; (checkpoint != nil) != finished || (checkpoint != nil) != (held == keys) {
			t.Errorf("after %d writes: checkpoint %q with %d of %d keys", writes, checkpoint, held, keys)
		}
		must(t, s.Close(time.Minute))
	}
}

func TestAnyDamageIsFoundOrHarmless(t *testing.T) {
	h, dir, crashed := newHistory(2, 30, 3000), t.TempDir(), t.TempDir()
	for _, n := range []int{10, 20} { // each clean stop leaves a table
		s, _, _ := h.reopen(t, dir, n)
		must(t, s.Close(time.Minute))
	}
	s, table, _ := h.reopen(t, dir, len(h))
	must(t, table.Flush())
	copyStore(t, crashed, dir)
	must(t, s.Close(time.Minute))

	damages := map[string]func([]byte) []byte{
		"emptied":     func([]byte) []byte { return nil },
		"halved":      func(b []byte) []byte { return b[:len(b)/2] },
		"zeroed tail": func(b []byte) []byte { clear(b[len(b)*3/4:]); return b },
		"flipped bit": func(b []byte) []byte { b[len(b)/3] ^= 4; return b },
	}
	files, _ := filepath.Glob(filepath.Join(crashed, "badger", "*"))
	for _, file := range files {
		for name, damage := range damages {
			t.Run(filepath.Base(file)+" "+name, func(t *testing.T) {
				dir := t.TempDir()
				copyStore(t, dir, crashed)
				content, err := os.ReadFile(file)
				must(t, err)
				must(t, os.WriteFile(filepath.Join(dir, "badger", filepath.Base(file)), damage(content), 0o600))
				s, table, _ := h.reopen(t, dir, len(h))
				h.check(t, table, len(h))
				must(t, s.Close(time.Minute))
			})
		}
	}
}

// copyStore leaves out the unused ends of Badger's sparse logs.
func copyStore(t *testing.T, to, from string) {
	files, _ := filepath.Glob(filepath.Join(from, "badger", "*"))
	must(t, os.MkdirAll(filepath.Join(to, "badger"), 0o700))
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		if len(content) > 8<<20 {
			content = content[:len(bytes.TrimRight(content[:8<<20], "\x00"))+64]
		}
		must(t, os.WriteFile(filepath.Join(to, "badger", filepath.Base(file)), content, 0o600))
	}
}

func TestOneProcessPerFolderAndALastingID(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir, 0)
	must(t, err)
	if _, err := Open(dir, 0); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second Open gave %v", err)
	}
	must(t, first.Discard())
	must(t, os.RemoveAll(dir))
	second, err := Open(dir, 0)
	must(t, err)
	if second.InstanceID != first.InstanceID {
		t.Errorf("the id went from %s to %s", first.InstanceID, second.InstanceID)
	}
	must(t, second.disk.write(write{[]byte{formatSpace}, []byte("3")}))
	must(t, second.Close(time.Minute))
	if _, err := Open(dir, 0); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}
}
