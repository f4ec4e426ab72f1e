package read

import (
	"cmp"
	"encoding/binary"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

// MaxUnpackedBatchBytes bounds what one compressed batch may unpack to.
const MaxUnpackedBatchBytes = 1 << 30

func init() { sarama.MaxDecompressedBatchSize = MaxUnpackedBatchBytes }

// A Batch is a run of committed records from one producer. It is never empty when a Reader hands it out.
type Batch struct {
	// Writer is the producer id of the transaction that wrote it, or NoWriter.
	Writer int64

	records       []*sarama.Record
	baseOffset    int64
	baseTimestamp int64
	appendTime    bool
}

// NoWriter is the Writer of a batch that was written outside any transaction.
const NoWriter = -1

// Len is the count of records left in the batch.
func (b *Batch) Len() int { return len(b.records) }

// LastOffset is the offset of the batch's last record.
func (b *Batch) LastOffset() int64 { return b.baseOffset + b.records[len(b.records)-1].OffsetDelta }

// Keys visits the keys of the records left in the batch.
func (b *Batch) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, r := range b.records {
			if !yield(r.Key) {
				return
			}
		}
	}
}

// Peek sets r to the batch's first record.
func (b *Batch) Peek(r *kafka.Record) {
	first := b.records[0]
	r.Key, r.Value, r.Headers = first.Key, first.Value, nil
	for _, h := range first.Headers {
		r.Headers = append(r.Headers, kafka.Header(*h))
	}
	r.Offset, r.Timestamp = b.baseOffset+first.OffsetDelta, b.baseTimestamp
	switch {
	case b.appendTime:
	case first.TimestampDelta%time.Millisecond != 0: // sarama's Duration has wrapped: the delta is centuries
		r.Timestamp = kafka.NoTimestamp
	default:
		r.Timestamp += first.TimestampDelta.Milliseconds()
	}
}

// Next moves the batch's first record into r, and reports whether there was one.
func (b *Batch) Next(r *kafka.Record) bool {
	if len(b.records) == 0 {
		return false
	}
	b.Peek(r)
	b.records = b.records[1:]
	return true
}

// A Chunk is the next stretch of one partition's committed records. It may hold none, and
// only tell of markers that were passed or of watermarks that moved.
type Chunk struct {
	Partition kafka.Partition
	Batches   []Batch
	// Next is the offset up to which the partition has now been read.
	Next                     int64
	StableEnd, HighWatermark int64
}

// Records visits the chunk's records through one reused Record.
func (c *Chunk) Records() iter.Seq[*kafka.Record] {
	return func(yield func(*kafka.Record) bool) {
		var r kafka.Record
		for _, batch := range c.Batches {
			for batch.Next(&r) {
				if !yield(&r) {
					return
				}
			}
		}
	}
}

// weight estimates the memory that the chunk holds.
func (c *Chunk) weight() (bytes int) {
	const decodedRecord = 128
	for _, batch := range c.Batches {
		for _, r := range batch.records {
			bytes += decodedRecord + len(r.Key) + len(r.Value)
		}
	}
	return bytes
}

// newChunk keeps the committed records of a fetched block, from the given offset on.
func newChunk(p kafka.Partition, from int64, block *sarama.FetchResponseBlock) (Chunk, error) {
	chunk := Chunk{Partition: p, Next: from, StableEnd: block.LastStableOffset, HighWatermark: block.HighWaterMarkOffset}
	aborts := newAborts(block.AbortedTransactions)
	for _, set := range block.RecordsSet {
		fetched := set.RecordBatch
		switch {
		case fetched == nil && set.MsgSet != nil && len(set.MsgSet.Messages) > 0:
			return chunk, p.Wrap(sarama.ErrUnsupportedForMessageFormat)
		case fetched == nil:
			return chunk, nil
		case fetched.PartialTrailingRecord:
			chunk.Next = max(chunk.Next, fetched.FirstOffset) // only empty batches can lie before it
			return chunk, nil
		}
		chunk.Next = max(chunk.Next, fetched.LastOffset()+1)
		if aborts.hides(fetched) {
			continue
		}
		if batch := newBatch(fetched, from); batch.Len() > 0 {
			chunk.Batches = append(chunk.Batches, batch)
		}
	}
	if len(block.RecordsSet) == 0 {
		chunk.Next = max(from, afterEmptyBatches(block))
	}
	return chunk, nil
}

func newBatch(fetched *sarama.RecordBatch, from int64) Batch {
	batch := Batch{Writer: NoWriter, records: fetched.Records, baseOffset: fetched.FirstOffset, appendTime: fetched.LogAppendTime}
	if fetched.IsTransactional {
		batch.Writer = fetched.ProducerID
	}
	base := fetched.FirstTimestamp
	if fetched.LogAppendTime {
		base = fetched.MaxTimestamp
	}
	batch.baseTimestamp = max(base.UnixMilli(), kafka.NoTimestamp)
	for len(batch.records) > 0 && batch.baseOffset+batch.records[0].OffsetDelta < from {
		batch.records = batch.records[1:]
	}
	return batch
}

// afterEmptyBatches is the offset after a block's batches when compaction has emptied them all, or 0.
// sarama drops such batches and keeps this offset private, and no guess at it is both safe and quick.
func afterEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	next := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if next.IsNil() {
		return 0
	}
	return next.Elem().Int()
}

// aborts follows the aborted transactions of one fetched block, batch by batch.
type aborts struct {
	ahead []*sarama.AbortedTransaction
	open  map[int64]bool // by producer id
}

func newAborts(all []*sarama.AbortedTransaction) aborts {
	if len(all) == 0 {
		return aborts{}
	}
	slices.SortFunc(all, func(a, b *sarama.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return aborts{all, map[int64]bool{}}
}

// hides reports whether the next batch is a marker or part of an aborted transaction.
func (a *aborts) hides(batch *sarama.RecordBatch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= batch.LastOffset() {
		a.open[a.ahead[0].ProducerID] = true
		a.ahead = a.ahead[1:]
	}
	if !batch.Control {
		return batch.IsTransactional && a.open[batch.ProducerID]
	}
	// A marker's key is two int16: a version, and 0 for an abort.
	if len(batch.Records) > 0 && len(batch.Records[0].Key) >= 4 && binary.BigEndian.Uint16(batch.Records[0].Key[2:]) == 0 {
		delete(a.open, batch.ProducerID)
	}
	return true
}
