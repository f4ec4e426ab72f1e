package kafka

// NoTimestamp is the timestamp of a record that has none.
const NoTimestamp = -1

// A Header is a record's header.
type Header struct{ Key, Value []byte }

// A Record is one record. Its bytes belong to the batch that it was read from.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Timestamp  int64 // epoch milliseconds
	Offset     int64
}

// Size is an upper bound of the bytes that the record takes in a batch.
func (r *Record) Size() int {
	const recordOverhead, headerOverhead = 32, 10
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}
