package book

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A JoinType says for which keys a join has a row.
type JoinType string

// The join types, as the balancer's --type spells them.
const (
	Inner JoinType = "inner"
	Left  JoinType = "left"
	Outer JoinType = "outer"
)

func (t JoinType) hasRow(r row) bool {
	switch t {
	case Inner:
		return r[left] != 0 && r[right] != 0
	case Left:
		return r[left] != 0
	default:
		return r != row{}
	}
}

const left, right = 0, 1

// A row holds the value of each side, or 0 where there is none.
type row [2]int

// text is the row as the joins under test write it: left, a dash, right.
func (r row) text() string { return sideText(r[left]) + "-" + sideText(r[right]) }

func sideText(value int) string {
	if value == 0 {
		return ""
	}
	return strconv.Itoa(value)
}

// A Join is the book of the join job. No two values are alike, and one change in twenty is a delete.
// A bad record has no key.
type Join struct {
	source
	kind      JoinType
	versions  [][2][]int // each key's values on each side, starting with none
	keepsLeft bool       // the left side has no deletes
}

// RightTopic names the right side of a join, after its left.
func RightTopic(leftTopic string) string { return leftTopic + "-right" }

// NewJoin starts an empty book of two tables. The shape's topic is the left one.
func NewJoin(shape Shape, kind JoinType) *Join {
	j := &Join{source: newSource(shape), kind: kind, versions: make([][2][]int, shape.Keys)}
	for key := range j.versions {
		j.versions[key] = [2][]int{{0}, {0}}
	}
	return j
}

// Topics implements Book.
func (j *Join) Topics() map[string]int {
	return map[string]int{j.Topic: j.Partitions, RightTopic(j.Topic): j.rightPartitions()}
}

func (j *Join) rightPartitions() int {
	if j.Messy {
		return j.Partitions + 1
	}
	return j.Partitions
}

// Next implements Book.
func (j *Join) Next() *kgo.Record {
	key, side := j.nextKey(), j.random.IntN(2)
	versions, value := j.versions[key][side], j.made
	if j.oneIn(j.BadOneIn) {
		record := j.write(key, side, value)
		record.Key = nil
		return j.spoil(record)
	}
	if versions[len(versions)-1] != 0 && j.oneIn(20) && (side == right || !j.keepsLeft) {
		value = 0
	}
	j.versions[key][side] = append(versions, value)
	return j.write(key, side, value)
}

// Decoy implements Book.
func (j *Join) Decoy() *kgo.Record { return j.write(j.random.IntN(j.Keys), j.random.IntN(2), -1) }

func (j *Join) write(key, side, value int) *kgo.Record {
	record := j.record(keyName(key), nil)
	if value != 0 {
		record.Value = []byte(sideText(value))
	}
	if side == right {
		record.Topic = RightTopic(j.Topic)
		if j.Messy {
			record.Partition = int32(key % j.rightPartitions())
		}
	}
	return record
}

// A stage says which version of each side a key's row is made of.
type stage [2]int

// A joinAudit accepts any interleaving of the two sides, as long as each change of a row wrote it
// once, and each end of a row one tombstone. The updates do not always tell how far each side has
// come, so it keeps all the stages that explain them.
type joinAudit struct {
	deadLetters
	join   *Join
	stages [][]stage // by key
}

// Audit implements Book.
func (j *Join) Audit() Audit {
	a := &joinAudit{newDeadLetters(j.bad, nil), j, make([][]stage, j.Keys)}
	for key := range a.stages {
		a.stages[key] = []stage{{}}
	}
	return a
}

func (a *joinAudit) rowAt(key int, at stage) (r row, exists bool) {
	versions := &a.join.versions[key]
	r = row{versions[left][at[left]], versions[right][at[right]]}
	return r, a.join.kind.hasRow(r)
}

// explore follows the key's changes from its present stages. It returns the stages that it reaches
// without writing anything, the present ones included, and those that write the next update.
func (a *joinAudit) explore(key int) (silent, writing []stage) {
	silent = a.stages[key]
	for i := 0; i < len(silent); i++ {
		_, existed := a.rowAt(key, silent[i])
		for side, versions := range a.join.versions[key] {
			next := silent[i]
			if next[side]++; next[side] == len(versions) {
				continue
			}
			if _, exists := a.rowAt(key, next); exists || existed {
				writing = append(writing, next)
			} else if !slices.Contains(silent, next) {
				silent = append(silent, next)
			}
		}
	}
	return silent, writing
}

func (a *joinAudit) Update(update *kgo.Record) error {
	key, err := a.join.keyOf(update, keyPrefix)
	if err != nil {
		return err
	}
	_, writing := a.explore(key)
	var matching []stage
	for _, next := range writing {
		r, exists := a.rowAt(key, next)
		if (exists && r.text() == string(update.Value) || !exists && update.Value == nil) && !slices.Contains(matching, next) {
			matching = append(matching, next)
		}
	}
	if len(matching) == 0 {
		before, _ := a.rowAt(key, a.stages[key][0])
		return fmt.Errorf("%s: %q at offset %d follows %q, and no next change leads there",
			update.Key, update.Value, update.Offset, before.text())
	}
	a.stages[key] = matching
	return nil
}

func (a *joinAudit) Complete() error {
	for key, versions := range a.join.versions {
		final := stage{len(versions[left]) - 1, len(versions[right]) - 1}
		if silent, _ := a.explore(key); !slices.Contains(silent, final) {
			now, _ := a.rowAt(key, silent[0])
			want, _ := a.rowAt(key, final)
			return fmt.Errorf("%s stands at %q, short of %q", keyName(key), now.text(), want.text())
		}
	}
	return a.deadLetters.Complete()
}
