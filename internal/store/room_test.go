package store

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// Badger writes a compaction's new files before it deletes the old ones, and a full disk would end it with SIGBUS.
func TestStoreStopsWhileThereIsStillRoomToCompact(t *testing.T) {
	const variable = "TEST_SMALL_DISK"
	if dir := os.Getenv(variable); dir != "" {
		fillDisk(t, dir)
		return
	}
	dir := t.TempDir()
	onSmallDisk := func(command ...string) *exec.Cmd {
		const script = `mount -t tmpfs -o size=400m tmpfs "$0" && exec "$@"`
		return exec.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", script, dir}, command...)...)
	}
	if output, err := onSmallDisk("true").CombinedOutput(); err != nil {
		t.Skipf("needs Linux's user namespaces for a small disk: %v %s", err, output)
	}
	t.Setenv(variable, dir)
	if output, err := onSmallDisk(os.Args[0], "-test.run", t.Name(), "-test.timeout", "5m").CombinedOutput(); err != nil {
		t.Errorf("%v: %.300s", err, output)
	}
}

// fillDisk stores 90 MB, has something else take all but 115 MB of the rest, and goes on storing.
func fillDisk(t *testing.T, dir string) {
	const keysAtOnce, roundsBefore, roundsAfter = 5000, 19, 20
	_, table := openTable(t, dir)
	random, value := rand.New(rand.NewPCG(1, 0)), make([]byte, 900)
	store := func(rounds int) (err error) {
		var changes Changes
		for i := 0; i < rounds && err == nil; i++ {
			for range keysAtOnce {
				changes.Put(strconv.AppendUint(nil, random.Uint64(), 10), value)
			}
			err = table.Apply(&changes, mark(i), keysAtOnce)
		}
		time.Sleep(2 * time.Second) // for a compaction that has begun
		return err
	}
	must(t, store(roundsBefore))
	free, err := freeBytes(dir)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "filler"), make([]byte, free-115<<20), 0o600))
	if err := store(roundsAfter); !errors.Is(err, ErrDiskFull) {
		t.Errorf("storing gave %v", err)
	}
}
