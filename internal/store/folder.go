package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"golang.org/x/sys/unix"
)

// minFreeBytes is the room that must stay on the disk, for Badger's logs and its next table.
const minFreeBytes = 64 << 20

// checkRoom fails unless that many more bytes can be written in dir. Badger must not find that out by itself: it
// writes through mapped files, so a full disk ends the process with SIGBUS, and it retries a refused table for ever.
func checkRoom(dir string, bytes int64) error {
	if err := unix.Faccessat(unix.AT_FDCWD, dir, unix.W_OK|unix.X_OK, unix.AT_EACCESS); err != nil {
		return classify(&fs.PathError{Op: "write in", Path: dir, Err: err})
	}
	free, err := freeBytes(dir)
	if need := minFreeBytes + bytes; err == nil && free < need {
		err = fmt.Errorf("%w. %s has %d MB free, and %d MB must stay free. Nothing is lost: make room, and start again",
			ErrDiskFull, dir, free>>20, need>>20)
	}
	return err
}

func freeBytes(dir string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, fmt.Errorf("state folder %s: %w", dir, err)
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}

// usedBytes counts blocks, since Badger's logs are sparse files.
func usedBytes(dir string) (used int64) {
	_ = filepath.WalkDir(dir, func(_ string, file fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // files come and go while Badger compacts
		}
		if info, err := file.Info(); err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				used += stat.Blocks * 512
			}
		}
		return nil
	})
	return used
}

// lockFolder keeps other processes out of dir until the file is closed.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("state folder: %w", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("state folder: %w", err)
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("the state folder %s is in use by another process; give each instance its own --state-dir", dir)
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

var wellFormedID = regexp.MustCompile(`^[0-9a-f]{16}$`)

// instanceID reads the folder's id. A new folder derives it from the host's name and its own
// path, so that a restart on an empty disk is still the same instance to Kafka.
func instanceID(dir string) (string, error) {
	path := filepath.Join(dir, "instance-id")
	stored, err := os.ReadFile(path)
	if wellFormedID.Match(stored) {
		return string(stored), nil
	}
	if errors.Is(classify(err), ErrUnusable) {
		return "", classify(err)
	}
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(host + "\x00" + absolute))
	id := fmt.Sprintf("%x", sum[:8])
	return id, os.WriteFile(path, []byte(id), 0o600)
}
