package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4/fb"
)

func account(i int) []byte { return fmt.Appendf(nil, "account-%03d", i) }

func openTable(t *testing.T, dir string) (*Store, *Table) {
	t.Helper()
	s, err := Open(dir, 0)
	must(t, err)
	table, _, err := s.Table(0)
	must(t, err)
	return s, table
}

// storeTwice leaves two table files. The newer one changes every account but the first, which it deletes.
func storeTwice(t *testing.T, dir string, accounts int) (want [][]byte) {
	for round := range 2 {
		s, table := openTable(t, dir)
		var changes Changes
		want = make([][]byte, accounts)
		for i := round; i < accounts; i++ {
			want[i] = fmt.Appendf(nil, "%d:%d", round, 1000+i)
		}
		for i, value := range want {
			changes.Put(account(i), value)
		}
		must(t, table.Apply(&changes, mark(round), accounts))
		must(t, s.Close(time.Minute))
	}
	return want
}

func tableFiles(dir string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, "badger", "*.sst"))
	return files
}

// A flip can change a value, hide a key, bring an older or a deleted value back, or make Badger panic.
func TestBitThatFlipsUnderAnOpenStoreIsFoundOrHarmless(t *testing.T) {
	dir := t.TempDir()
	want := storeTwice(t, dir, 12)
	s, table := openTable(t, dir)
	newest := tableFiles(dir)[1]
	content, err := os.ReadFile(newest)
	must(t, err)
	file, err := os.OpenFile(newest, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	found := 0
	table.cache.Store(&cache{})
	for _, at := range blocksAndFilter(content) {
		original := content[at]
		for bit := range 8 {
			_, err = file.WriteAt([]byte{original ^ 1<<bit}, int64(at))
			must(t, err)
			for i := range want {
				value, err := table.Read(account(i))
				if errors.Is(err, ErrDamaged) {
					found++
				} else if err != nil || !bytes.Equal(value, want[i]) {
					t.Fatalf("with bit %d of byte %d flipped, %s is %q (%v), want %q", bit, at, account(i), value, err, want[i])
				}
			}
		}
		_, err = file.WriteAt([]byte{original}, int64(at))
		must(t, err)
	}
	if found == 0 || !errors.Is(s.Err(), ErrDamaged) {
		t.Errorf("%d reads found damage, and the store reports %v", found, s.Err())
	}
	must(t, s.Discard())
}

// blocksAndFilter lists the places of a table file's data and of its Bloom filter. In the
// rest of its index, a few bits make Badger end the process; the next start then finds the damage.
func blocksAndFilter(file []byte) (places []int) {
	lengthBefore := func(end int) int { return int(binary.BigEndian.Uint32(file[end-4:])) }
	indexEnd := len(file) - 4 - lengthBefore(len(file)) - 4
	indexStart := indexEnd - lengthBefore(indexEnd+4)
	filter := fb.GetRootAsTableIndex(file[indexStart:], 0).BloomFilterBytes()
	filterStart := bytes.Index(file, filter)
	for at := range filterStart + len(filter) {
		if at < indexStart || at >= filterStart {
			places = append(places, at)
		}
	}
	return places
}

// Badger's compaction copies what it reads into a new file with good checksums. These writes stand for that.
func TestDamageThatBadgerHasCopiedIsFoundAtTheNextStart(t *testing.T) {
	for name, damage := range map[string]write{
		"another value":        {dataKey(nil, 0, account(1)), []byte("1:2025")},
		"an older value":       {dataKey(nil, 0, account(1)), []byte("0:1001")},
		"a lost key":           {dataKey(nil, 0, account(1)), nil},
		"a deleted key":        {dataKey(nil, 0, account(0)), []byte("0:1000")},
		"a changed checkpoint": {checkpointKey(0), []byte("9")},
	} {
		dir := t.TempDir()
		storeTwice(t, dir, 3)
		s, err := Open(dir, 0)
		must(t, err)
		must(t, s.disk.write(damage))
		if _, _, err := s.Table(0); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: opening the table gave %v", name, err)
		}
		must(t, s.Discard())
	}
}

func TestStoreStaysWhenFileDescriptorsRunOut(t *testing.T) {
	dir := t.TempDir()
	want := storeTwice(t, dir, 3)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	for spare := range uint64(12) { // each file in turn is the one too many
		lowest, err := os.Open(dir)
		must(t, err)
		limit := syscall.Rlimit{Cur: uint64(lowest.Fd()) + spare, Max: usual.Max}
		must(t, lowest.Close())
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
		s, err := Open(dir, 0)
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
		if err == nil {
			must(t, s.Close(time.Minute))
		} else if errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "too many open files") {
			t.Fatalf("with %d descriptors to spare: %v", spare, err)
		}
	}
	wantStored(t, dir, want)
}

func wantStored(t *testing.T, dir string, want [][]byte) {
	t.Helper()
	s, table := openTable(t, dir)
	for i := range want {
		if value, err := table.Read(account(i)); err != nil || !bytes.Equal(value, want[i]) {
			t.Errorf("%s is %q (%v), want %q", account(i), value, err, want[i])
		}
	}
	must(t, s.Close(time.Minute))
}

// unprivilegedDir returns a folder, and makes the test a user to whom permissions apply.
func unprivilegedDir(t *testing.T) string {
	const nobody = 65534
	if os.Geteuid() == 0 {
		must(t, syscall.Seteuid(nobody))
		t.Cleanup(func() { must(t, syscall.Seteuid(0)) })
	}
	return t.TempDir()
}

func TestStoreStaysWhenAPermissionIsMissing(t *testing.T) {
	dir := unprivilegedDir(t)
	want := storeTwice(t, dir, 3)
	paths, _ := filepath.Glob(filepath.Join(dir, "badger", "*"))
	for _, path := range append(paths, filepath.Join(dir, "badger"), filepath.Join(dir, "instance-id")) {
		must(t, os.Chmod(path, 0))
		s, err := Open(dir, 0)
		if err == nil {
			must(t, s.Close(time.Minute))
		}
		if !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), "permission denied") {
			t.Fatalf("without permission for %s: %v", filepath.Base(path), err)
		}
		must(t, os.Chmod(path, 0o700))
	}
	wantStored(t, dir, want)
}

func TestFormat1GetsItsSumsAndWithItsFirstWriteANewVersion(t *testing.T) {
	dir := t.TempDir()
	want := storeTwice(t, dir, 3)
	s, err := Open(dir, 0)
	must(t, err)
	must(t, s.disk.write(write{key: sumKey(0)}, write{[]byte{formatSpace}, []byte("1")}))
	must(t, s.Close(time.Minute))
	wantStored(t, dir, want)

	s, table := openTable(t, dir)
	for _, wantVersion := range []string{"1", "2"} {
		if version, err := s.disk.get([]byte{formatSpace}); string(version) != wantVersion {
			t.Errorf("the version is %q (%v), want %s", version, err, wantVersion)
		}
		must(t, table.Apply(new(Changes), mark(2), 0))
		must(t, table.Flush())
	}
	must(t, s.Close(time.Minute))
	wantStored(t, dir, want)
}

// A folder that is locked under an open store must not make Close wait for Badger's next table.
func TestPermissionTakenFromAnOpenStoreIsNamed(t *testing.T) {
	dir := unprivilegedDir(t)
	want := storeTwice(t, dir, 3)
	s, table := openTable(t, dir)
	must(t, os.Chmod(s.badgerDir(), 0o500))
	defer os.Chmod(s.badgerDir(), 0o700) //nolint:errcheck // only for the cleanup
	var changes Changes
	changes.Put(account(1), want[1])
	_ = table.Apply(&changes, mark(2), 1) // it fails too, if it has to write
	if err := s.Close(time.Minute); !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("Close gave %v", err)
	}
}
