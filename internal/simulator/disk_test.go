package simulator

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// copyFolder copies a state folder as it is this instant, which is what kill -9 would leave of it.
func copyFolder(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(to, path), 0o700)
		}
		data, size, err := readFilled(filepath.Join(from, path))
		if err != nil {
			return err
		}
		return writeSparse(filepath.Join(to, path), data, size)
	})
}

// readFilled returns a file's size, and its bytes without the zeros at the end. Badger's logs are mostly those.
func readFilled(path string) (data []byte, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	for block := make([]byte, 16<<10); ; {
		n, err := file.Read(block)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
		if bytes.Count(block[:n], []byte{0}) == n {
			break
		}
		data = append(data, block[:n]...)
	}
	size, err = file.Seek(0, io.SeekEnd)
	return bytes.TrimRight(data, "\x00"), size, err
}

func writeSparse(path string, data []byte, size int64) error {
	return errors.Join(os.WriteFile(path, data, 0o600), os.Truncate(path, size))
}

// badgerFiles lists the database's files that match a pattern, oldest first.
func badgerFiles(folder, pattern string) []string {
	files, _ := filepath.Glob(filepath.Join(folder, group, "badger", pattern)) // it fails only on a bad pattern
	slices.Sort(files)
	return files
}

// undoLastWrites cuts Badger's newest log short. That is what a crash in the middle of the store's
// writing leaves; the simulator can stop an engine only while it waits.
func undoLastWrites(folder string, random *rand.Rand) error {
	const headerBytes, mostBytes = 20, 3000
	logs := badgerFiles(folder, "*.mem")
	if len(logs) == 0 {
		return nil
	}
	newest := logs[len(logs)-1]
	data, size, err := readFilled(newest)
	if err != nil || len(data) <= headerBytes {
		return err
	}
	return writeSparse(newest, data[:len(data)-random.IntN(min(len(data)-headerBytes, mostBytes))], size)
}

// flipAnyBit changes one bit in one of the database's files. It reports whether there was one.
func flipAnyBit(folder string, random *rand.Rand) (bool, error) {
	return flipBit(badgerFiles(folder, "*"), random, func(data []byte) int { return random.IntN(len(data)) })
}

// flipValueBit changes one bit of a value in a table. It is for an open store, where a bit elsewhere can make Badger end the process.
func flipValueBit(folder string, random *rand.Rand) (bool, error) {
	const beforeValue = "\x40\x01\x00" // an entry's flags, and that it never expires
	return flipBit(badgerFiles(folder, "*.sst"), random, func(data []byte) int {
		from := random.IntN(len(data)/2 + 1)
		found := bytes.Index(data[from:], []byte(beforeValue))
		if found < 0 {
			return -1
		}
		return from + found + len(beforeValue)
	})
}

// flipBit picks one of the files, and asks where to flip a bit in it. A negative place is nowhere.
func flipBit(files []string, random *rand.Rand, where func(data []byte) int) (bool, error) {
	if len(files) == 0 {
		return false, nil
	}
	path := pick(random, files...)
	data, _, err := readFilled(path)
	if err != nil || len(data) == 0 {
		return false, err
	}
	at := where(data)
	if at < 0 || at >= len(data) {
		return false, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return false, err
	}
	_, err = file.WriteAt([]byte{data[at] ^ 1<<random.IntN(8)}, int64(at))
	return true, errors.Join(err, file.Close())
}
