package audit

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"bankbalance/internal/store"
)

// A space is one kind of a book's entries.
type space byte

const (
	accountSpace space = iota
	letterSpace
	claimSpace
	passageSpace
	idSpace
	entrySpace
	lastEntrySpace
	standingSpace
	referenceSpace
	// The spaces before idSpace can be listed.
	listedSpaces = idSpace
)

// A book is the audit's notes: a table in bounded memory, and behind it a temporary folder.
// Its first failure is kept in err; from then on it reads as empty.
type book struct {
	dir        string
	store      *store.Store
	table      *store.Table
	changes    store.Changes
	batchBytes int // of changes, before the table takes them
	lists      [listedSpaces]list
	key        []byte
	err        error
}

// A list is a file of keys. Going through it costs a fraction of the store's Scan, which wants the table on disk.
type list struct {
	file   *os.File
	writer *bufio.Writer
	keys   int64
}

func openBook(cacheBytes int) (*book, error) {
	dir, err := os.MkdirTemp("", "balancer-verify-")
	if err != nil {
		return nil, scratchError(err)
	}
	b := &book{dir: dir, batchBytes: min(max(cacheBytes/16, 64<<10), 4<<20)}
	if err := b.open(cacheBytes); err != nil {
		return nil, errors.Join(scratchError(err), b.discard())
	}
	return b, nil
}

func scratchError(err error) error {
	return fmt.Errorf("the temporary folder, which TMPDIR can move: %w", err)
}

func (b *book) open(cacheBytes int) (err error) {
	for i := range b.lists {
		l := &b.lists[i]
		if l.file, err = os.CreateTemp(b.dir, "keys-"); err != nil {
			return err
		}
		l.writer = bufio.NewWriter(l.file)
	}
	if b.store, err = store.Open(filepath.Join(b.dir, "store"), cacheBytes); err != nil {
		return err
	}
	b.table, _, err = b.store.Table(0)
	return err
}

// discard deletes the folder.
func (b *book) discard() (err error) {
	if b.store != nil {
		err = b.store.Discard()
	}
	for _, l := range b.lists {
		_ = l.file.Close() // nothing in it is needed any more
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

func (b *book) fail(err error) {
	if b.err == nil && err != nil {
		b.err = scratchError(err)
	}
}

func (b *book) keyIn(s space, key []byte) []byte {
	b.key = append(append(b.key[:0], byte(s)), key...)
	return b.key
}

// get returns nil if there is no such entry. The value is good until the next add or set.
func (b *book) get(s space, key []byte) []byte {
	if b.err != nil {
		return nil
	}
	value, err := b.table.Get(&b.changes, b.keyIn(s, key))
	b.fail(err)
	return value
}

// add makes a new entry in a listed space.
func (b *book) add(s space, key, value []byte) {
	l := &b.lists[s]
	_, err := l.writer.Write(append(binary.BigEndian.AppendUint16(l.writer.AvailableBuffer(), uint16(len(key))), key...))
	b.fail(err)
	l.keys++
	b.set(s, key, value)
}

func (b *book) set(s space, key, value []byte) {
	if b.changes.Put(b.keyIn(s, key), value); b.changes.Bytes() >= b.batchBytes {
		b.fail(b.table.Apply(&b.changes, noCheckpoint{}, 0))
	}
}

// noCheckpoint serves a table that is never opened again.
type noCheckpoint struct{}

func (noCheckpoint) MarshalBinary() ([]byte, error) { return []byte{0}, nil }

// all visits a listed space's entries in the order in which they were added.
func (b *book) all(s space) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		l := &b.lists[s]
		b.fail(l.writer.Flush())
		const wholeFile = 1<<63 - 1
		reader, buffer := bufio.NewReader(io.NewSectionReader(l.file, 0, wholeFile)), make([]byte, store.MaxKeyBytes)
		next := func(n int) []byte {
			_, err := io.ReadFull(reader, buffer[:n])
			b.fail(err)
			return buffer[:n]
		}
		for range l.keys {
			key := next(int(binary.BigEndian.Uint16(next(2))))
			if value := b.get(s, key); b.err != nil || !yield(key, value) {
				return
			}
		}
	}
}

// sorted visits a space's entries in the order of their keys.
func (b *book) sorted(s space) iter.Seq2[[]byte, []byte] {
	const batch = 4096
	return func(yield func(key, value []byte) bool) {
		b.fail(b.table.Apply(&b.changes, noCheckpoint{}, 0))
		b.fail(b.table.Flush())
		for from := []byte{byte(s)}; b.err == nil; {
			rows, err := b.table.Scan([]byte{byte(s)}, from, batch)
			b.fail(err)
			for _, row := range rows {
				if !yield(row.Key[1:], row.Value) {
					return
				}
			}
			if len(rows) < batch {
				return
			}
			from = append(slices.Clip(rows[batch-1].Key), 0)
		}
	}
}

// fields reads back what was appended to a value with binary.AppendVarint and appendBytes.
type fields []byte

func appendBytes(dst, field []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

func (f *fields) number() int64 {
	n, size := binary.Varint(*f)
	*f = (*f)[size:]
	return n
}

func (f *fields) bytes() []byte {
	n := f.number()
	field := (*f)[:n:n]
	*f = (*f)[n:]
	return field
}
