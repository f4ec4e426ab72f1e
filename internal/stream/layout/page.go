package layout

import (
	"bytes"
	"encoding/binary"

	"bankbalance/internal/journal"
)

// PageSpace is the first byte of the state topic's keys that hold the journal's pages.
const PageSpace = 'j'

// PageKey is the key of a page of the journal in the state topic.
func PageKey(number uint32) []byte { return binary.BigEndian.AppendUint32([]byte{PageSpace}, number) }

// ParsePage reads a record whose key begins with PageSpace. The page is a copy, and nil if it has been deleted.
func ParsePage(key, value []byte) (number uint32, _ journal.Page, _ error) {
	if len(key) != len(PageKey(0)) || (value != nil && journal.Page(value).Check() != nil) {
		return 0, nil, Halted(StartOver, "the state topic has an unreadable page of the journal under %.20q", key)
	}
	return binary.BigEndian.Uint32(key[1:]), bytes.Clone(value), nil
}
