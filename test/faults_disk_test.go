package test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"bankbalance/internal/testkit"
)

func TestOldCopyOfTheStateFolderCatchesUp(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.sendRound()
	a, backup := j.stoppedAt3And60(), t.TempDir()
	testkit.Must(t, os.CopyFS(backup, os.DirFS(a.dir)))
	j.Send(j.in, depositWithID("A", 40, "after the backup"))
	j.sendRound()
	a.start().wantExact()
	a.Stop()

	testkit.Must(t, os.CopyFS(a.wipe().dir, os.DirFS(backup)))
	a.start().wantServed("A", 4, 100)
	j.Send(j.in, depositWithID("A", 40, "after the backup"), deposit("A", 1))
	j.sendRound()
	a.wantExact()
}

var damages = map[string]func(path string, size int64) error{
	"deleted":     func(path string, _ int64) error { return os.Remove(path) },
	"emptied":     func(path string, _ int64) error { return os.Truncate(path, 0) },
	"cut in half": func(path string, size int64) error { return os.Truncate(path, size/2) },
	"tail zeroed": func(path string, size int64) error {
		return errors.Join(os.Truncate(path, size/2), os.Truncate(path, size))
	},
	"bits flipped": func(path string, _ int64) error {
		content, err := os.ReadFile(path)
		for i := min(len(content)/2, 200); i < len(content); i += 997 {
			content[i] ^= 1
		}
		return errors.Join(err, os.WriteFile(path, content, 0o600))
	},
}

func TestDamagedStateFileCostsOnlyTime(t *testing.T) {
	t.Parallel()
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			a := j.instance()
			work := func() {
				j.depositToMany(200, "account-")
				j.sendRound()
				a.start().awaitReady().wantExact()
			}
			work()
			// Some kinds of file exist only while the process runs, or after a kill; others only after a stop.
			whileRunning := filesByKind(t, a.dir)
			a.Stop()
			afterStop := filesByKind(t, a.dir)
			kinds := maps.Clone(whileRunning)
			maps.Copy(kinds, afterStop)
			work()

			for _, kind := range slices.Sorted(maps.Keys(kinds)) {
				if afterStop[kind] != nil {
					a.Stop()
				}
				a.Kill()
				for _, path := range filesByKind(t, a.dir)[kind] {
					t.Log("damaging", path)
					info, err := os.Stat(path)
					testkit.Must(t, err)
					testkit.Must(t, damage(path, info.Size()))
				}
				work()
			}
		})
	}
}

// filesByKind groups a folder's files by extension, or by name if they have none.
func filesByKind(t *testing.T, dir string) map[string][]string {
	t.Helper()
	files := map[string][]string{}
	testkit.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			kind := cmp.Or(filepath.Ext(path), entry.Name())
			files[kind] = append(files[kind], path)
		}
		return err
	}))
	return files
}

// onSmallDisk wraps a command so that it alone sees a 256 MB disk at dir.
func onSmallDisk(dir string, command ...string) *exec.Cmd {
	const script = `mount -t tmpfs -o size=256m tmpfs "$0" && exec "$@"`
	return exec.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", script, dir}, command...)...)
}

func TestFullStateDiskEndsTheProcessClearly(t *testing.T) {
	t.Parallel()
	if output, err := onSmallDisk(t.TempDir(), "true").CombinedOutput(); err != nil {
		t.Skipf("needs Linux's user namespaces for a small disk: %v %s", err, output)
	}
	j := newJob(t)
	a := j.instance()
	disk := filepath.Dir(a.dir)
	a.Process = testkit.StartCommand(t, onSmallDisk(disk, append([]string{testkit.Binary(t, "balancer")}, a.args()...)...))
	stopLoad := j.load()
	a.awaitWork()

	filler, err := os.Create(fmt.Sprintf("/proc/%d/root%s/filler", a.Pid(), disk))
	testkit.Must(t, err)
	defer filler.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	a.WantExit(1, a.dir, "free")

	stopLoad()
	a.start().wantExact()
}
