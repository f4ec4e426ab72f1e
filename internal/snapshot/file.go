package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/zstd"

	"bankbalance/internal/stream/layout"
)

const (
	// A file begins with magic and a byte of its version, and ends with the SHA-256 of all that comes before.
	magic   = "bank-balance snapshot\n"
	version = 1

	bufferBytes = 256 << 10
	windowBytes = 4 << 20
)

// A Header says what the items are the state of.
type Header struct {
	Group string    `json:"group"`
	Taken time.Time `json:"taken"`
	// Positions are the cut, by task. There is at least one.
	Positions []*layout.Position `json:"-"`
	Tasks     int32              `json:"tasks"`
}

// Serial is a number that no other item in Transit has.
func (h *Header) Serial(item *Item) int64 { return item.Offset*int64(h.Tasks) + int64(item.Task) }

// Write makes a file of the items that fill gives to add, which come in the order of a Draft. The file appears only when it is whole and on disk.
func Write(path string, header Header, fill func(add func(*Item) error) error) (err error) {
	if old, err := os.Stat(path); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s exists, and is no plain file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".unfinished-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(encode(file, header, fill), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close() // not every file system can sync a folder
	}
	return nil
}

func encode(file io.Writer, header Header, fill func(add func(*Item) error) error) error {
	checksum := sha256.New()
	summed := io.MultiWriter(file, checksum)
	if _, err := summed.Write(append([]byte(magic), version)); err != nil {
		return err
	}
	packer, err := zstd.NewWriter(summed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(windowBytes), zstd.WithEncoderCRC(false))
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(packer, bufferBytes)
	var e entry
	err = header.write(w)
	if err == nil {
		err = fill(func(item *Item) error {
			e.name, e.body = item.appendName(e.name[:0]), item.appendBody(e.body[:0])
			return e.write(w)
		})
	}
	if err := cmp.Or(err, w.Flush(), packer.Close()); err != nil {
		return err
	}
	_, err = file.Write(checksum.Sum(nil))
	return err
}

// write gives each position an entry of its own, spelled as in the state topic.
func (h Header) write(w *bufio.Writer) error {
	h.Tasks = int32(len(h.Positions))
	text, err := json.Marshal(h)
	err = cmp.Or(err, entry{[]byte("header"), text}.write(w))
	for i := 0; i < len(h.Positions) && err == nil; i++ {
		text, err = json.Marshal(h.Positions[i], json.Deterministic(true))
		err = cmp.Or(err, entry{[]byte(layout.PositionKey), text}.write(w))
	}
	return err
}

func (h *Header) read(r *bufio.Reader) error {
	var e entry
	if err := e.read(r); err != nil {
		return err
	}
	if json.Unmarshal(e.body, h) != nil || h.Tasks < 1 {
		return errMalformed
	}
	h.Positions = nil
	for range h.Tasks {
		var p layout.Position
		if err := e.read(r); err != nil {
			return err
		}
		// A field that this program does not know may hold state, which an import would lose.
		err := json.Unmarshal(e.body, &p, json.RejectUnknownMembers(true))
		if p.Format > layout.Format || errors.Is(err, json.ErrUnknownName) {
			return errNewer
		}
		if err != nil || p.Tasks != h.Tasks {
			return errMalformed
		}
		h.Positions = append(h.Positions, &p)
	}
	return nil
}

var errNewer = errors.New("it is from a newer release: use that release, or a later one")

// A File is a snapshot whose checksum has been checked.
type File struct {
	Header
	// Checksum tells one file from another.
	Checksum string

	file *os.File
	size int64
}

// Open reads the whole file once, and refuses it if it is cut off, damaged, or from a newer release.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	err = f.check()
	if err == nil {
		err = f.unpack(f.read)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Close closes the file.
func (f *File) Close() { _ = f.file.Close() }

// Bytes returns the file as it is stored.
func (f *File) Bytes() *io.SectionReader { return io.NewSectionReader(f.file, 0, f.size) }

func (f *File) check() error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is no plain file, and a snapshot is read more than once")
	}
	f.size = info.Size()
	start, err := io.ReadAll(io.LimitReader(f.Bytes(), int64(len(magic)+1)))
	switch {
	case err != nil:
		return err
	case len(start) <= len(magic) && bytes.HasPrefix([]byte(magic), start):
		return errors.New("it is empty or cut off")
	case !bytes.HasPrefix(start, []byte(magic)):
		return errors.New("it is no snapshot, as `balancer export` writes them")
	case start[len(magic)] > version:
		return errNewer
	}
	all, checksum := f.Bytes(), sha256.New()
	_, err = io.CopyN(checksum, all, f.size-sha256.Size)
	stated, lastErr := io.ReadAll(all)
	if err == nil && !bytes.Equal(stated, checksum.Sum(nil)) {
		err = errors.New("it is cut off or damaged: its checksum does not match")
	}
	f.Checksum = hex.EncodeToString(stated)
	return cmp.Or(lastErr, err)
}

func (f *File) unpack(read func(*bufio.Reader) error) error {
	const start = int64(len(magic) + 1)
	unpacker, err := zstd.NewReader(io.NewSectionReader(f.file, start, f.size-start-sha256.Size), zstd.WithDecoderMaxWindow(windowBytes), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer unpacker.Close()
	return read(bufio.NewReaderSize(unpacker, bufferBytes))
}

// Each visits the items in order of kind, task and key. An item is good until visit returns.
func (f *File) Each(visit func(*Item) error) error {
	return f.unpack(func(r *bufio.Reader) error {
		var (
			e    entry
			item Item
		)
		if err := new(Header).read(r); err != nil {
			return err
		}
		for {
			err := e.read(r)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				err = item.decode(e)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", f.file.Name(), err)
			}
			if err := visit(&item); err != nil {
				return err
			}
		}
	})
}
