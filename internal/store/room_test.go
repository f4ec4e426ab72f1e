package store

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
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
		const script = `mount -t tmpfs -o size=256m tmpfs "$0" && exec "$@"`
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

func fillDisk(t *testing.T, dir string) {
	const keysAtOnce, moreThanFits = 5000, 60
	_, table := openTable(t, dir)
	var changes Changes
	var err error
	random, value := rand.New(rand.NewPCG(1, 0)), make([]byte, 900)
	for i := 0; i < moreThanFits && err == nil; i++ {
		for range keysAtOnce {
			changes.Put(strconv.AppendUint(nil, random.Uint64(), 10), value)
		}
		err = table.Apply(&changes, mark(i), keysAtOnce)
		time.Sleep(25 * time.Millisecond) // compactions keep up, as under a job
	}
	if !errors.Is(err, ErrDiskFull) || usedBytes(dir) < 64<<20 {
		t.Errorf("with %d MB stored: %v", usedBytes(dir)>>20, err)
	}
}
