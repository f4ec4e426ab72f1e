package test

import (
	"flag"
	"io/fs"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"bankbalance/internal/testkit"
)

var accountsFlag = flag.Int("accounts", 100_000, "accounts in TestMemoryAndDiskLevelOff, which makes ten times as many updates")

func TestMemoryAndDiskLevelOff(t *testing.T) {
	t.Parallel()
	const rounds, megabyte = 5, 1 << 20
	accounts := *accountsFlag
	if testkit.RaceDetector() {
		accounts /= 10
	}
	j := newJobOn(t, testkit.NewBroker(t), 32)
	a := j.start()
	sent := 0
	send := func(accounts, count int) (memory, disk float64) {
		j.startProducer("--rate", "0", "--accounts", strconv.Itoa(accounts), "--count", strconv.Itoa(count)).WantExit(0)
		sent += count
		a.awaitMetric(equal(sent), "balancer_records_total", `outcome="counted"`)
		memory, disk = a.metric("process_resident_memory_bytes")/megabyte, diskUsed(t, a.dir)/megabyte
		t.Logf("after %d records: %.0f MB of memory, %.0f MB of disk", sent, memory, disk)
		return memory, disk
	}

	send(accounts, accounts)
	firstMemory, firstDisk := send(100, 10*accounts/rounds)
	cache := a.metric("balancer_cache_bytes")
	var memory, disk float64
	for range rounds - 1 {
		memory, disk = send(100, 10*accounts/rounds)
	}

	// The store is written behind, so the first figure for the disk may lack the accounts.
	if limit := firstDisk + 8 + float64(accounts)*120/megabyte; disk > limit {
		t.Errorf("the state folder grew from %.0f MB to %.0f MB, want at most %.0f MB", firstDisk, disk, limit)
	}
	if now := a.metric("balancer_cache_bytes"); now > cache+megabyte {
		t.Errorf("the cache grew from %.0f bytes to %.0f without a new account", cache, now)
	}
	if limit := min(1.5*firstMemory+32, 512); memory > limit && !testkit.RaceDetector() {
		t.Errorf("memory grew from %.0f MB to %.0f MB, want at most %.0f MB", firstMemory, memory, limit)
	}
}

// diskUsed counts blocks, since some of Badger's files are sparse.
func diskUsed(t *testing.T, dir string) (bytes float64) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil { // a compaction may have removed the file
			bytes += 512 * float64(stat.Blocks)
		}
		return err
	}))
	return bytes
}
