package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/dgraph-io/badger/v4"
)

// The first byte of a key in Badger. docs/formats.md describes each.
const (
	checkpointSpace = 'c'
	dataSpace       = 'd'
	formatSpace     = 'f'
	serialSpace     = 's'
)

const dataKeyOverhead = 5

func dataKey(dst []byte, task int32, key []byte) []byte {
	dst = slices.Grow(dst, dataKeyOverhead+len(key))
	return append(binary.BigEndian.AppendUint32(append(dst, dataSpace), uint32(task)), key...)
}

func checkpointKey(task int32) []byte {
	return binary.BigEndian.AppendUint32([]byte{checkpointSpace}, uint32(task))
}

// A disk is one Badger database for all tasks. It numbers its transactions itself,
// which spares each read Badger's bookkeeping of snapshots.
type disk struct {
	db     *badger.DB
	latest *badger.Txn  // reads whatever was last written; it holds no snapshot, and reads change nothing in it
	room   func() error // fails when the disk is too full to write to

	mu     sync.Mutex // one write at a time
	serial uint64     // of the last transaction
	err    error      // the first failed write; none may follow it, or a checkpoint could pass a gap
}

// A write sets a key, or deletes it if value is nil.
type write struct{ key, value []byte }

// filled marks a value that is not empty: Badger returns an empty one, and no error, when its value log is damaged.
const filled = 1

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

func (d *disk) write(writes ...write) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil {
		d.err = d.room()
	}
	if d.err == nil {
		d.err = damaged(d.commit(writes))
	}
	return d.err
}

func (d *disk) commit(writes []write) error {
	d.serial++
	txn := d.db.NewTransactionAt(d.serial, true)
	defer txn.Discard()
	entries := make([]badger.Entry, len(writes)+1)
	for i, w := range append(writes, serialWrite(d.serial)) {
		var err error
		if w.value == nil {
			err = txn.Delete(w.key)
		} else {
			entries[i] = badger.Entry{Key: w.key, Value: w.value, UserMeta: byte(min(len(w.value), filled))}
			err = txn.SetEntry(&entries[i])
		}
		if err != nil {
			return err
		}
	}
	d.db.SetDiscardTs(d.serial - 1)
	return txn.CommitAt(d.serial, nil)
}

func (d *disk) failure() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

// get returns nil if there is no such key.
func (d *disk) get(key []byte) ([]byte, error) {
	item, err := d.latest.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, damaged(err)
	}
	return readValue(item, nil)
}

func readValue(item *badger.Item, buffer []byte) ([]byte, error) {
	value, err := item.ValueCopy(buffer)
	if err == nil && len(value) == 0 && item.UserMeta() == filled {
		err = errors.New("a value is missing from the value log")
	}
	if value == nil {
		value = []byte{}
	}
	return value, damaged(err)
}

// scan visits the keys that begin with prefix, from the given one on, while visit returns true.
func (d *disk) scan(prefix, from []byte, visit func(key, value []byte) bool) (err error) {
	txn := d.db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer it.Close()
	var value []byte
	for it.Seek(from); it.Valid(); it.Next() {
		if value, err = readValue(it.Item(), value); err != nil || !visit(it.Item().Key(), value) {
			return err
		}
	}
	return nil
}

// dropTask removes the checkpoint first, so that what a crash leaves of the values is never used.
func (d *disk) dropTask(task int32) error {
	checkpoint, err := d.get(checkpointKey(task))
	if err == nil && checkpoint != nil {
		err = d.write(write{key: checkpointKey(task)})
	}
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	prefix, found := dataKey(nil, task, nil), false
	if err := d.scan(prefix, prefix, func(_, _ []byte) bool { found = true; return false }); err != nil || !found {
		return err
	}
	return damaged(d.db.DropPrefix(prefix))
}

var errClosing = errors.New("the store is closing")

func (d *disk) refuseWrites() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil {
		d.err = errClosing
	}
}
