package statement

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
)

// A spool keeps checked transactions until they are sent, so that what is sent is what was checked
// even if the file changes meanwhile. Past spoolBytes they go to a temporary file.
type spool struct {
	tail    []byte
	file    *os.File
	spilled []int // the sizes of the blocks in file
	err     error
}

const spoolBytes = 4 << 20

// The last of a spooled entry's fixed bytes holds flags.
const (
	fixedBytes, flagsAt    = 29, 28
	isUnsigned, hasBalance = 1, 2
)

var order = binary.LittleEndian

// add appends the entry's size, its fixed fields, its sums, its account and its id.
func (s *spool) add(e *format.Entry) error {
	start := len(s.tail)
	b := e.Amount.Pack(append(s.tail, make([]byte, fixedBytes)...))
	if e.HasBalance {
		b[start+flagsAt] |= hasBalance
		b = e.Balance.Pack(b)
	}
	if e.Unsigned {
		b[start+flagsAt] |= isUnsigned
	}
	s.tail = append(append(b, e.Account...), e.ID...)
	fixed := s.tail[start:]
	order.PutUint16(fixed, uint16(len(fixed))) // accounts and ids are bounded
	order.PutUint16(fixed[2:], uint16(len(e.Account)))
	order.PutUint32(fixed[4:], uint32(e.Line))
	order.PutUint64(fixed[8:], uint64(e.Time))
	order.PutUint32(fixed[16:], uint32(e.IDTime-e.Time)) // at most the two days between time zones
	order.PutUint32(fixed[20:], e.Description)
	order.PutUint32(fixed[24:], uint32(e.Day))
	if len(s.tail) < spoolBytes {
		return nil
	}
	return s.spill()
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		s.file, err = tempFile()
		if err != nil {
			return err
		}
	}
	if _, err := s.file.Write(s.tail); err != nil {
		return fmt.Errorf("cannot keep the checked rows; TMPDIR says where they go: %w", err)
	}
	s.spilled, s.tail = append(s.spilled, len(s.tail)), s.tail[:0]
	return nil
}

// tempFile returns a file that only its owner can read, and that is gone however the process ends.
func tempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "producer-")
	if err != nil {
		return nil, fmt.Errorf("a large file needs temporary space; TMPDIR says where: %w", err)
	}
	_ = os.Remove(file.Name()) // Windows refuses while it is open; discard tries again
	return file, nil
}

func discard(file *os.File) {
	if file != nil {
		_ = file.Close() // its content is no longer wanted
		_ = os.Remove(file.Name())
	}
}

// all yields the entries. After a failure to read them back, it ends early and sets err.
func (s *spool) all(yield func(*format.Entry) bool) {
	var e format.Entry
	var buffer []byte
	offset := int64(0)
	for _, size := range append(s.spilled, 0) {
		block := s.tail
		if size > 0 {
			buffer = slices.Grow(buffer[:0], size)[:size]
			_, s.err = s.file.ReadAt(buffer, offset)
			block, offset = buffer, offset+int64(size)
		}
		for len(block) > 0 && s.err == nil {
			end := order.Uint16(block)
			s.err = unpack(block[:end], &e)
			if s.err != nil || !yield(&e) {
				return
			}
			block = block[end:]
		}
		if s.err != nil {
			return
		}
	}
}

func unpack(b []byte, e *format.Entry) (err error) {
	e.Line, e.Time = int(order.Uint32(b[4:])), ledger.Time(order.Uint64(b[8:]))
	e.IDTime, e.Description = e.Time+ledger.Time(int32(order.Uint32(b[16:]))), order.Uint32(b[20:])
	e.Unsigned, e.HasBalance, e.Balance = b[flagsAt]&isUnsigned != 0, b[flagsAt]&hasBalance != 0, ledger.Amount{}
	e.Day = int32(order.Uint32(b[24:]))
	size, rest := order.Uint16(b[2:]), b[fixedBytes:]
	e.Amount, rest, err = ledger.UnpackAmount(rest)
	if e.HasBalance && err == nil {
		e.Balance, rest, err = ledger.UnpackAmount(rest)
	}
	if err == nil {
		e.Account, e.ID = rest[:size], rest[size:]
	}
	return err
}
