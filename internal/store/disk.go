package store

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
)

// The first byte of a key in Badger. docs/formats.md describes each.
const (
	checkpointSpace = 'c'
	dataSpace       = 'd'
	formatSpace     = 'f'
	labelSpace      = 'l'
	pageSpace       = 'p'
	reclaimSpace    = 'r'
	serialSpace     = 's'
	sumSpace        = 't'
)

const dataKeyOverhead = 5

func taskKey(dst []byte, space byte, task int32, key []byte) []byte {
	dst = slices.Grow(dst, dataKeyOverhead+len(key))
	return append(binary.BigEndian.AppendUint32(append(dst, space), uint32(task)), key...)
}

func dataKey(dst []byte, task int32, key []byte) []byte { return taskKey(dst, dataSpace, task, key) }

func checkpointKey(task int32) []byte {
	return binary.BigEndian.AppendUint32([]byte{checkpointSpace}, uint32(task))
}

func sumKey(task int32) []byte { return binary.BigEndian.AppendUint32([]byte{sumSpace}, uint32(task)) }

func sumWrite(task int32, sum uint64) write {
	return write{sumKey(task), binary.BigEndian.AppendUint64(nil, sum)}
}

// taskOf returns the task of a data key or a checkpoint's key.
func taskOf(key []byte) int32 { return int32(binary.BigEndian.Uint32(key[1:])) }

// A disk is one Badger database for all tasks. It numbers its transactions itself,
// which spares each read Badger's bookkeeping of snapshots.
type disk struct {
	db     *badger.DB
	latest *badger.Txn  // reads whatever was last written; it holds no snapshot, and reads change nothing in it
	room   func() error // fails when Badger could not make its next files

	mu     sync.Mutex // one write at a time
	serial uint64     // of the last transaction

	deletedPages atomic.Int64 // since the last reclaim that compacted

	// err is the first failure. No write may follow it, or a checkpoint could pass a gap.
	err atomic.Pointer[error]
}

// A write sets a key, or deletes it if value is nil.
type write struct{ key, value []byte }

// filled marks a value that is not empty: Badger returns an empty one, and no error, when its value log is damaged.
const filled = 1

// fail notes an error, if there is one. It then returns the first that the disk has met, since that may be the cause of the others.
func (d *disk) fail(err error) error {
	if err == nil {
		return nil
	}
	d.err.CompareAndSwap(nil, new(classify(err)))
	return d.failure()
}

func (d *disk) refuseWrites() { d.err.CompareAndSwap(nil, &errClosing) }

func (d *disk) failure() error {
	if err := d.err.Load(); err != nil {
		return *err
	}
	return nil
}

// change runs one change of the database at a time, unless an earlier one has failed.
func (d *disk) change(do func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.failure(); err != nil {
		return err
	}
	if err := d.room(); err != nil {
		return d.fail(err)
	}
	return d.fail(do())
}

func (d *disk) write(writes ...write) error {
	return d.change(func() error { return d.commit(writes) })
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
			if w.key[0] == pageSpace {
				d.deletedPages.Add(1)
			}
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

// get returns nil if there is no such key.
func (d *disk) get(key []byte) ([]byte, error) { return d.getInto(nil, key) }

func (d *disk) getInto(buffer, key []byte) (_ []byte, err error) {
	defer catch(&err)
	item, err := d.latest.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return readValue(item, buffer)
}

func readValue(item *badger.Item, buffer []byte) ([]byte, error) {
	value, err := item.ValueCopy(buffer)
	if err == nil && len(value) == 0 && item.UserMeta() == filled {
		err = errors.New("a value is missing from the value log")
	}
	if value == nil {
		value = []byte{}
	}
	return value, err
}

// errEnough ends a scan without a failure.
var errEnough = errors.New("the scan has gone far enough")

// scan visits the keys that begin with prefix, from the given one on, until visit returns an error.
func (d *disk) scan(prefix, from []byte, visit func(key, value []byte) error) (err error) {
	defer catch(&err)
	txn := d.db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer it.Close()
	var value []byte
	for it.Seek(from); it.Valid(); it.Next() {
		value, err = readValue(it.Item(), value)
		if err == nil {
			err = visit(it.Item().Key(), value)
		}
		if errors.Is(err, errEnough) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropTask removes the checkpoint first, so that what a crash leaves of the values is never used.
func (d *disk) dropTask(task int32) error {
	checkpoint, err := d.get(checkpointKey(task))
	if err == nil && checkpoint != nil {
		err = d.write(write{key: checkpointKey(task)}, write{key: sumKey(task)})
	}
	if err != nil {
		return d.fail(err)
	}
	if err := d.dropPages(task); err != nil {
		return d.fail(err)
	}
	prefix, found := dataKey(nil, task, nil), false
	err = d.scan(prefix, prefix, func(_, _ []byte) error {
		found = true
		return errEnough
	})
	if err != nil || !found {
		return d.fail(err)
	}
	return d.change(func() error { return d.db.DropPrefix(prefix) })
}

// dropPages deletes pages one by one. After DropPrefix, Badger would not know that its value log has room to give back.
func (d *disk) dropPages(task int32) error {
	prefix := taskKey(nil, labelSpace, task, nil)
	var deletes []write
	err := d.scan(prefix, prefix, func(labelKey, _ []byte) (err error) {
		deletes = append(deletes, write{key: slices.Clone(labelKey)}, write{key: taskKey(nil, pageSpace, task, labelKey[dataKeyOverhead:])})
		if len(deletes) == 2*pagesAtOnce {
			err, deletes = d.write(deletes...), nil
		}
		return err
	})
	if err != nil || len(deletes) == 0 {
		return err
	}
	return d.write(deletes...)
}

// reclaim gives back the files of the value log that are mostly garbage.
//
// Badger learns of garbage only when it compacts, and pages' keys are too few to make it. So after many
// deletions, reclaim drops a key of its own: DropPrefix is the one call that compacts the newest writes.
func (d *disk) reclaim() {
	const manyPages, garbage, filesAtOnce = 16_000, 0.5, 16
	if d.deletedPages.Load() > manyPages {
		d.deletedPages.Store(0)
		key := []byte{reclaimSpace}
		_ = d.write(write{key, key}) // a failure stays in d.err
		_ = d.change(func() error { return d.db.DropPrefix(key) })
	}
	for range filesAtOnce {
		if d.failure() != nil || d.room() != nil || d.db.RunValueLogGC(garbage) != nil { // it fails when there is nothing to collect
			return
		}
	}
}
