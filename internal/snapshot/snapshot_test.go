package snapshot

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/testkit"
)

func headerOf(format int) Header {
	return Header{Group: "g", Positions: []*layout.Position{{Format: format, Job: "balance", Tasks: 1}}}
}

func describe(item *Item) string {
	return fmt.Sprintf("%c %d %q %v %q %v %q %d", item.Kind, item.Task, item.Key, item.Key == nil, item.Value, item.Value == nil, item.Headers, item.Timestamp)
}

func TestAFileHasEachKeysLastRecord(t *testing.T) {
	t.Parallel()
	path, random := filepath.Join(t.TempDir(), "snapshot"), rand.New(rand.NewPCG(1, 2))
	draft, err := NewDraft(filepath.Dir(path))
	testkit.Must(t, err)
	defer draft.Close()
	draft.maxBytes = 1000
	some := func() []byte { return [][]byte{nil, {}, fmt.Append(nil, random.IntN(1000))}[random.IntN(3)] }
	last := map[string]string{}
	for n := range int64(5000) {
		item := Item{Kind: []Kind{Row, State, Transit}[random.IntN(3)], Task: random.Int32N(3),
			Key: fmt.Append(nil, random.IntN(100)), Value: some(), Timestamp: n - 1, Offset: n}
		name := fmt.Sprintf("%c %d %s", item.Kind, item.Task, item.Key)
		if item.Kind == Transit {
			item.Key, item.Headers, name = some(), []kafka.Header{{Key: []byte("h"), Value: some()}}, fmt.Sprintf("t %d %05d", item.Task, n)
		}
		last[name] = describe(&item)
		if item.Value == nil && item.Kind != Transit {
			delete(last, name)
		}
		testkit.Must(t, draft.Add(&item))
	}
	testkit.Must(t, Write(path, headerOf(layout.Format), draft.Each))

	file, err := Open(path)
	testkit.Must(t, err)
	defer file.Close()
	var got, want []string
	testkit.Must(t, file.Each(func(item *Item) error {
		got = append(got, describe(item))
		return nil
	}))
	for _, name := range slices.Sorted(maps.Keys(last)) {
		want = append(want, last[name])
	}
	if !slices.Equal(got, want) || file.Group != "g" || file.Positions[0].Job != "balance" {
		t.Errorf("got %d items under %+v, want %d", len(got), file.Header, len(want))
	}
}

func oneRow(add func(*Item) error) error {
	return add(&Item{Kind: Row, Key: []byte("A"), Value: []byte("1")})
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "snapshot")
	testkit.Must(t, Write(path, headerOf(layout.Format), oneRow))
	whole, err := os.ReadFile(path)
	testkit.Must(t, err)
	refused := func(content []byte, want string) {
		t.Helper()
		testkit.Must(t, os.WriteFile(path, content, 0o600))
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%q: got %v, want %q", content, err, want)
		}
	}
	for i := range whole {
		refused(whole[:i], "cut off")
		changed, want := slices.Clone(whole), "damaged"
		changed[i]++
		if i < len(magic) {
			want = "no snapshot"
		} else if i == len(magic) {
			want = "newer release"
		}
		refused(changed, want)
	}
	refused(append(whole, 0), "damaged")

	testkit.Must(t, Write(path, headerOf(layout.Format+1), oneRow))
	if _, err := Open(path); !errors.Is(err, errNewer) {
		t.Errorf("a newer position gives %v", err)
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	folder, failure := t.TempDir(), errors.New("failure")
	path := filepath.Join(folder, "snapshot")
	testkit.Must(t, os.WriteFile(path, []byte("old"), 0o600))
	err := Write(path, headerOf(layout.Format), func(add func(*Item) error) error { return errors.Join(oneRow(add), failure) })
	content, _ := os.ReadFile(path)
	if left, _ := os.ReadDir(folder); !errors.Is(err, failure) || string(content) != "old" || len(left) != 1 {
		t.Errorf("got %v, the content %q, and the files %v", err, content, left)
	}
}
