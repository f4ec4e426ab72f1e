package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func wantPages(t *testing.T, table *Table, model map[string][]byte) {
	t.Helper()
	var want, got []string
	for _, key := range slices.Sorted(maps.Keys(model)) {
		page, err := table.ReadPage(nil, []byte(key))
		if err != nil || !bytes.Equal(page, model[key]) || (page == nil) != (model[key] == nil) {
			t.Fatalf("page %s has %d bytes (%v), want %d", key, len(page), err, len(model[key]))
		}
		if page != nil && key[0] == 'j' && key >= "j1" {
			want = append(want, key)
		}
	}
	must(t, table.PageKeys([]byte("j"), []byte("j1"), func(key []byte) bool {
		got = append(got, string(key))
		return true
	}))
	if !slices.Equal(got, want) {
		t.Fatalf("%d keys are listed, want %d, or others", len(got), len(want))
	}
}

func TestPagesMatchAMapThroughWritesAndRestarts(t *testing.T) {
	dir, model, random := t.TempDir(), map[string][]byte{}, rand.New(rand.NewPCG(1, 0))
	for round := range 3 {
		s, table := openTable(t, dir)
		wantPages(t, table, model)
		for i := range 4000 {
			key := fmt.Sprint([]string{"i", "j", "j", "k"}[random.IntN(4)], random.IntN(2500))
			model[key] = nil
			if random.IntN(5) != 0 {
				model[key] = bytes.Repeat([]byte{byte(i)}, random.IntN(5)*1000)
			}
			must(t, table.PutPage([]byte(key), model[key]))
		}
		wantPages(t, table, model)
		must(t, table.Apply(new(Changes), mark(round), 0))
		must(t, s.Close(time.Minute))
	}
	s, table := openTable(t, dir)
	must(t, table.Clear())
	must(t, table.Apply(new(Changes), mark(0), 0))
	must(t, s.Close(time.Minute))
	s, table = openTable(t, dir)
	for key := range model {
		model[key] = nil
	}
	wantPages(t, table, model)
	must(t, s.Close(time.Minute))
}

func TestDamagedPageIsFoundWhenItIsRead(t *testing.T) {
	dir := t.TempDir()
	s, table := openTable(t, dir)
	must(t, table.PutPage([]byte("j"), make([]byte, 4000)))
	must(t, table.Apply(new(Changes), mark(0), 0))
	must(t, s.Close(time.Minute))
	logs, _ := filepath.Glob(filepath.Join(dir, "badger", "*.vlog"))
	content, err := os.ReadFile(logs[0])
	must(t, err)
	content[2000] ^= 1
	s, table = openTable(t, dir)
	file, err := os.OpenFile(logs[0], os.O_WRONLY, 0)
	must(t, err)
	_, err = file.Write(content)
	must(t, errors.Join(err, file.Close()))
	if _, err := table.ReadPage(nil, []byte("j")); !errors.Is(err, ErrDamaged) {
		t.Errorf("reading gave %v", err)
	}
	must(t, s.Discard())
}

func TestDeletedPagesGiveTheirDiskBack(t *testing.T) {
	const pageBytes, pages = 8 << 10, 20_000
	s, tables := openTables(t, 1, 1<<20)
	page := make([]byte, pageBytes)
	for _, value := range [][]byte{page, nil} {
		for i := range pages {
			must(t, tables[0].PutPage(fmt.Appendf(nil, "j%06d", i), value))
		}
	}
	must(t, tables[0].writePages())
	s.disk.reclaim()
	if used := s.Stats().DiskBytes; used > pages*pageBytes/3 {
		t.Errorf("%d MB are still in use", used>>20)
	}
}
