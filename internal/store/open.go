package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// format is the version of what this package writes to Badger.
const format = 2

var formatWrite = write{[]byte{formatSpace}, []byte(strconv.Itoa(format))}

func badgerOptions(dir string) badger.Options {
	o := badger.DefaultOptions(dir).WithLogger(nil)
	// Without it, a checkpoint can outlive the values before it when the power fails.
	o.SyncWrites = true
	// The defaults take 576 MB. Lowering MemTableSize would make a crashed store unreadable.
	o.MemTableSize, o.NumMemtables, o.NumCompactors = 8<<20, 2, 2
	// Fewer, larger levels than the defaults: a key is rewritten less often, and looked for in fewer places.
	o.BaseLevelSize, o.BaseTableSize, o.LevelSizeMultiplier = 128<<20, 4<<20, 5
	o.Compression, o.BlockCacheSize = options.None, 0
	o.ValueThreshold, o.ValueLogFileSize, o.VerifyValueChecksum = 1<<10, 2*MaxValueBytes, true
	o.DetectConflicts, o.MetricsEnabled = false, false
	return o
}

// openDisk opens the database in dir. Anything wrong with its files gives ErrDamaged.
func openDisk(dir string) (*disk, error) {
	if err := removeUnreadable(dir); err != nil {
		return nil, classify(err)
	}
	db, err := openBadger(dir)
	if err != nil {
		return nil, classify(err)
	}
	d := &disk{db: db, latest: db.NewTransactionAt(math.MaxUint64, false)}
	d.room = func() error { return checkRoom(dir, roomToCompact(db)) }
	err = d.checkSerials()
	if err == nil {
		err = d.checkFormat()
	}
	if err != nil {
		_ = db.Close()
		return nil, classify(err)
	}
	return d, nil
}

// maxCompactionBytes is above what Badger's compactions write at one time with these options: all
// of level 0 and the level below it, which it may have let grow to twice its size, and a few more tables.
const maxCompactionBytes = 448 << 20

// roomToCompact is the most that Badger may write before it deletes the files that it has merged.
func roomToCompact(db *badger.DB) (bytes int64) {
	for _, level := range db.Levels() {
		bytes += level.Size
	}
	return min(bytes, maxCompactionBytes)
}

func openBadger(dir string) (db *badger.DB, err error) {
	defer catch(&err)
	return badger.OpenManaged(badgerOptions(dir))
}

// removeUnreadable removes the files that Badger cannot open cleanly: the empty logs that a kill
// can leave, and damaged tables, on which it panics out of our reach. If it needs one, Open then fails.
func removeUnreadable(dir string) error {
	files, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.IsDir() {
			continue
		}
		path := filepath.Join(dir, file.Name())
		err := classify(checkFile(path))
		if errors.Is(err, ErrDamaged) {
			err = os.Remove(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkFile opens a file as Badger will, since Badger ends the process over some that it may not open.
func checkFile(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.Size() == 0:
		return errors.New("it is empty")
	case filepath.Ext(path) == ".sst":
		return checkTable(path)
	}
	return nil
}

func checkTable(path string) (err error) {
	defer catch(&err)
	file, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close(-1) }()
	_, err = table.OpenTable(file, table.Options{BlockSize: badgerOptions("").BlockSize, ChkMode: options.OnTableRead})
	return err
}

// serialRing is more transactions than Badger's write-ahead logs can hold.
const serialRing = 1 << 17

// serialWrite records a transaction's number, in a ring of keys.
func serialWrite(serial uint64) write {
	return write{
		binary.BigEndian.AppendUint32([]byte{serialSpace}, uint32(serial%serialRing)),
		binary.BigEndian.AppendUint64(nil, serial),
	}
}

// checkSerials finds lost transactions. Badger silently drops the rest of a damaged log or manifest.
// Losing the newest transactions is only an older store; losing any before others is a wrong one.
func (d *disk) checkSerials() error {
	var count, oldest uint64
	err := d.scan([]byte{serialSpace}, nil, func(_, value []byte) error {
		serial := binary.BigEndian.Uint64(value)
		count++
		if count == 1 || serial < oldest {
			oldest = serial
		}
		d.serial = max(d.serial, serial)
		return nil
	})
	if err == nil && count > 0 && (count != min(d.serial, serialRing) || d.serial-oldest+1 != count) {
		return damaged(errors.New("some of its transactions are missing"))
	}
	return err
}

func (d *disk) checkFormat() error {
	stored, err := d.get(formatWrite.key)
	if err != nil {
		return err
	}
	switch string(stored) {
	case strconv.Itoa(format):
		return nil
	case "":
		return errors.Join(d.addSums(), d.write(formatWrite))
	case "1": // It stays that until a task writes, so that a start which halts can be undone by running the old release.
		return d.addSums()
	default:
		return fmt.Errorf("%w: it has format %.20q, and this program knows %d", ErrNewerFormat, stored, format)
	}
}

// addSums turns format 1 into format 2, by giving each task the sum of its checksums. After a crash it just runs again.
func (d *disk) addSums() error {
	sums := map[int32]uint64{}
	for _, space := range []byte{checkpointSpace, dataSpace} {
		err := d.scan([]byte{space}, nil, func(key, value []byte) error {
			sums[taskOf(key)] += uint64(checksumOf(key, value))
			return nil
		})
		if err != nil {
			return err
		}
	}
	for task, sum := range sums {
		if err := d.write(sumWrite(task, sum)); err != nil {
			return err
		}
	}
	return nil
}
