package job

import "encoding/binary"

func unpackCount(row []byte) (int64, error) {
	count, n := binary.Uvarint(row)
	if n <= 0 {
		return 0, errUnreadable
	}
	return int64(count), nil
}
