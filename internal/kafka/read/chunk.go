package read

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/kafka"
)

// A Chunk is the next stretch of one partition's committed records. It may hold none, and
// only tell of markers that were passed, of watermarks that moved, or that the partition is stuck.
type Chunk struct {
	Partition kafka.Partition
	Batches   []Batch
	// Next is the offset up to which the partition has now been read. Whoever stores it should store Epoch too.
	Next  int64
	Epoch kafka.Epoch
	// HighWatermark is -1 only on a Stuck chunk, if no broker has told it yet.
	StableEnd, HighWatermark int64
	// Committers are the producer ids of the commit markers that were passed.
	Committers []int64
	// Compacted says that records may have been removed from the stretch, for later ones with their keys.
	Compacted bool
	// Stuck, if set, says why the partition cannot be read at Next. Such a chunk has no records, and comes
	// again about twice a second while the Reader keeps trying. A chunk without it means that the trouble is over.
	Stuck error

	weight int // about the memory that its records take, with the work on them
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

// emptied is the place that the chunk has reached, without what it has passed.
func (c *Chunk) emptied() Chunk {
	return Chunk{Partition: c.Partition, Next: c.Next, Epoch: c.Epoch, StableEnd: c.StableEnd, HighWatermark: c.HighWatermark}
}

// The bits of a batch's attributes.
const codecBits, appendTimeBit, transactionalBit, controlBit = 0x07, 0x08, 0x10, 0x20

// A batch's checksum covers all that follows it.
const checksumEnd = 21

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A block is what is left of one partition's part of a fetch. It does no I/O.
type block struct {
	chunk       Chunk
	rest        []byte
	leaderEpoch kafka.Epoch
	abortsAhead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborting    map[int64]bool // by producer id

	unpacker  *unpacker
	unpacking *kmsg.RecordBatch // the batch that unpacker has open, or nil
}

func newBlock(at Chunk, leaderEpoch kafka.Epoch, fetched *kmsg.FetchResponseTopicPartition, u *unpacker) *block {
	at.StableEnd, at.HighWatermark = fetched.LastStableOffset, fetched.HighWatermark
	slices.SortFunc(fetched.AbortedTransactions, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &block{chunk: at, rest: fetched.RecordBatches, leaderEpoch: leaderEpoch, abortsAhead: fetched.AbortedTransactions, unpacker: u}
}

// next returns a chunk of about that weight at most, and whether the block has more. The chunk is good even beside an error.
func (b *block) next(weight int) (_ Chunk, more bool, err error) {
	b.chunk = b.chunk.emptied()
	for b.chunk.weight < weight && b.more() && err == nil {
		if b.unpacking != nil {
			err = b.takePiece()
		} else {
			err = b.takeBatch()
		}
	}
	if err != nil {
		return b.chunk, false, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return b.chunk, b.more(), nil
}

// more leaves out a last batch that the fetch's size has cut short.
func (b *block) more() bool {
	return b.unpacking != nil || (len(b.rest) >= kafka.BatchOverhead && batchBytes(b.rest) <= int64(len(b.rest)))
}

// batchBytes reads the size of a batch, which starts with its offset and the length of the rest.
func batchBytes(batch []byte) int64 { return 12 + int64(binary.BigEndian.Uint32(batch[8:])) }

func lastOffset(batch *kmsg.RecordBatch) int64 {
	return batch.FirstOffset + int64(batch.LastOffsetDelta)
}

func (b *block) takeBatch() error {
	raw := b.rest[:batchBytes(b.rest)]
	b.rest = b.rest[len(raw):]
	var batch kmsg.RecordBatch
	switch err := batch.ReadFrom(raw); {
	case err != nil || batch.Magic != 2:
		return errors.New("its header is damaged, or in the format of Kafka 0.10")
	case uint32(batch.CRC) != crc32.Checksum(raw[checksumEnd:], castagnoli):
		return errors.New("its checksum does not match")
	// The checksum does not cover the offset, which must lie below the next batch's and below the end.
	case lastOffset(&batch) >= b.chunk.HighWatermark, len(b.rest) >= 8 && lastOffset(&batch) >= int64(binary.BigEndian.Uint64(b.rest)):
		return errors.New("its offsets are out of order")
	}
	if batch.FirstOffset > b.chunk.Next || batch.NumRecords <= batch.LastOffsetDelta {
		b.chunk.Compacted = true
	}
	codec := sarama.CompressionCodec(batch.Attributes & codecBits)
	switch {
	case b.hides(&batch) || batch.NumRecords == 0:
	case codec == sarama.CompressionNone:
		b.add(&batch, batch.Records)
	default:
		b.unpacking = new(batch)
		return b.unpacker.open(codec, batch.Records)
	}
	b.pass(&batch, lastOffset(&batch))
	return nil
}

func (b *block) takePiece() error {
	piece, err := b.unpacker.next()
	if len(piece) > 0 {
		b.add(b.unpacking, piece)
	} else if err == nil {
		b.pass(b.unpacking, lastOffset(b.unpacking))
		b.unpacking = nil
	}
	return err
}

// add puts those of a batch's records in the chunk that are not yet read.
func (b *block) add(from *kmsg.RecordBatch, records []byte) {
	const weightOfRecord = 64
	batch := Batch{Writer: NoWriter, Epoch: b.epochOf(from), baseOffset: from.FirstOffset, baseTimestamp: from.FirstTimestamp}
	if from.Attributes&transactionalBit != 0 {
		batch.Writer = from.ProducerID
	}
	if from.Attributes&appendTimeBit != 0 {
		batch.appendTime, batch.baseTimestamp = true, from.MaxTimestamp
	}
	batch.fill(records, b.chunk.Next)
	if batch.count > 0 {
		b.chunk.Batches = append(b.chunk.Batches, batch)
		b.chunk.weight += len(records) + weightOfRecord*batch.count
		b.pass(from, batch.lastOffset)
	}
}

// pass moves the chunk past an offset of the batch.
func (b *block) pass(batch *kmsg.RecordBatch, offset int64) {
	if offset >= b.chunk.Next {
		b.chunk.Next, b.chunk.Epoch = offset+1, b.epochOf(batch)
	}
}

// epochOf does not believe an epoch that is newer than the leader's: the checksum does not cover it.
func (b *block) epochOf(batch *kmsg.RecordBatch) kafka.Epoch {
	if epoch := kafka.EpochOf(batch.PartitionLeaderEpoch); epoch <= b.leaderEpoch {
		return epoch
	}
	return kafka.UnknownEpoch
}

// hides follows transactions batch by batch, and reports whether this one is a marker or was aborted.
func (b *block) hides(batch *kmsg.RecordBatch) bool {
	for ; len(b.abortsAhead) > 0 && b.abortsAhead[0].FirstOffset <= lastOffset(batch); b.abortsAhead = b.abortsAhead[1:] {
		if b.aborting == nil {
			b.aborting = map[int64]bool{}
		}
		b.aborting[b.abortsAhead[0].ProducerID] = true
	}
	if batch.Attributes&controlBit == 0 {
		return batch.Attributes&transactionalBit != 0 && b.aborting[batch.ProducerID]
	}
	const abortKey, commitKey = "\x00\x00", "\x00\x01" // after two bytes of version
	records := decoder(batch.Records)
	_, _, fields := records.record()
	switch key := fields.bytes(); string(key[min(2, len(key)):min(4, len(key))]) {
	case abortKey:
		delete(b.aborting, batch.ProducerID)
	case commitKey:
		b.chunk.Committers = append(b.chunk.Committers, batch.ProducerID)
	}
	return true
}
