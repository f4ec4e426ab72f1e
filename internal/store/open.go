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
const format = 1

func badgerOptions(dir string) badger.Options {
	o := badger.DefaultOptions(dir).WithLogger(nil)
	// Without it, a checkpoint can outlive the values before it when the power fails.
	o.SyncWrites = true
	// The defaults take 576 MB. Lowering MemTableSize would make a crashed store unreadable.
	o.MemTableSize, o.NumMemtables, o.NumCompactors = 8<<20, 2, 2
	// Fewer, larger levels than the defaults: a key is rewritten less often, and looked for in fewer places.
	o.BaseLevelSize, o.BaseTableSize, o.LevelSizeMultiplier = 128<<20, 4<<20, 5
	o.Compression, o.BlockCacheSize = options.None, 0
	o.ValueThreshold, o.ValueLogFileSize, o.VerifyValueChecksum = 16<<10, 2*MaxValueBytes, true
	o.DetectConflicts, o.MetricsEnabled = false, false
	return o
}

// openDisk opens the database in dir. Anything wrong with its files gives ErrDamaged.
func openDisk(dir string) (*disk, error) {
	if err := removeUnreadable(dir); err != nil {
		return nil, err
	}
	db, err := openBadger(dir)
	if err != nil {
		return nil, damaged(err)
	}
	d := &disk{db: db, latest: db.NewTransactionAt(math.MaxUint64, false), room: func() error { return checkRoom(dir) }}
	if err = d.checkSerials(); err == nil {
		err = d.checkFormat()
	}
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return d, nil
}

func openBadger(dir string) (db *badger.DB, err error) {
	defer catch(&err)
	return badger.OpenManaged(badgerOptions(dir))
}

// catch turns a panic, which is how Badger reports some kinds of damage, into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// removeUnreadable removes the files that Badger cannot open cleanly: the empty logs that a kill
// can leave, and damaged tables, on which it panics out of our reach. If it needs one, Open then fails.
func removeUnreadable(dir string) error {
	files, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		info, statErr := file.Info()
		if statErr == nil && (info.Size() == 0 || (filepath.Ext(path) == ".sst" && checkTable(path) != nil)) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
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
	err := d.scan([]byte{serialSpace}, nil, func(_, value []byte) bool {
		serial := binary.BigEndian.Uint64(value)
		if count++; count == 1 || serial < oldest {
			oldest = serial
		}
		d.serial = max(d.serial, serial)
		return true
	})
	if err == nil && count > 0 && (count != min(d.serial, serialRing) || d.serial-oldest+1 != count) {
		return damaged(errors.New("some of its transactions are missing"))
	}
	return err
}

func (d *disk) checkFormat() error {
	key := []byte{formatSpace}
	stored, err := d.get(key)
	if err != nil {
		return err
	}
	if stored == nil {
		return d.write(write{key, []byte(strconv.Itoa(format))})
	}
	if version, err := strconv.Atoi(string(stored)); err != nil || version > format {
		return fmt.Errorf("%w: it has format %.20q, and this program knows %d", ErrNewerFormat, stored, format)
	}
	return nil
}
