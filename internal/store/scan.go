package store

import (
	"bytes"
	"cmp"
	"slices"
)

// A Row is a key with its value.
type Row struct{ Key, Value []byte }

// Scan returns, in key order, the first limit committed rows whose keys begin with prefix and are not below from.
// It costs limit steps on disk, and one look at each new key that the disk does not have yet.
func (t *Table) Scan(prefix, from []byte, limit int) ([]Row, error) {
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	t.applying.RLock()
	defer t.applying.RUnlock()
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.released() {
		return nil, ErrReleased
	}
	rows := t.scanUnwritten(prefix, from, limit)
	found := 0
	err := t.store.disk.scan(dataKey(nil, t.task, prefix), dataKey(nil, t.task, from), func(diskKey, value []byte) error {
		key := diskKey[dataKeyOverhead:]
		if e := t.cache.Load().find(key, hashOf(key)); e != nil {
			value = e.value()
		} else if want, err := t.checksums.get(diskKey); err != nil || want != checksumOf(diskKey, value) {
			return cmp.Or(err, errNotAsWritten)
		}
		if value != nil {
			rows, found = append(rows, Row{key, value}.clone()), found+1
		}
		if found >= limit {
			return errEnough
		}
		return nil
	})
	return firstRows(rows, limit), t.store.disk.fail(err)
}

func (t *Table) scanUnwritten(prefix, from []byte, limit int) (rows []Row) {
	var last []byte // once there are limit rows, no key above this one can be among the first
	for _, refs := range [][]ref{t.freshFlushing, t.fresh} {
		for _, r := range refs {
			e := t.cache.Load().at(r)
			key := e.key()
			if e.is(moved|deleted) || (last != nil && bytes.Compare(key, last) > 0) ||
				!bytes.HasPrefix(key, prefix) || bytes.Compare(key, from) < 0 {
				continue
			}
			if rows = append(rows, Row{key, e.value()}); len(rows) > 3*limit {
				rows = firstRows(rows, limit)
				last = rows[len(rows)-1].Key
			}
		}
	}
	rows = firstRows(rows, limit)
	for i := range rows {
		rows[i] = rows[i].clone()
	}
	return rows
}

func (r Row) clone() Row { return Row{bytes.Clone(r.Key), bytes.Clone(r.Value)} }

func firstRows(rows []Row, limit int) []Row {
	slices.SortFunc(rows, func(a, b Row) int { return bytes.Compare(a.Key, b.Key) })
	rows = slices.CompactFunc(rows, func(a, b Row) bool { return bytes.Equal(a.Key, b.Key) })
	return rows[:min(len(rows), limit)]
}
