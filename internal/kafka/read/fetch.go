package read

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/kafka"
)

const (
	// A broker holds a fetch that finds nothing for longPoll. A partition that is added or resumed
	// meanwhile is fetched on a second connection with shortPoll, until it can join the next long one.
	longPoll  = time.Second
	shortPoll = 10 * time.Millisecond
	// fetchShares is among how many partitions a fetch is shared, so that several tasks get work from it.
	fetchShares = 4
)

var errNothingSent = errors.New("the broker sends no whole batch, though the partition goes on")

// A broker has a fetcher for each of the Reader's two connections to it.
type broker struct{ long, short fetcher }

// A fetcher runs one fetch at a time. While it is busy, its goroutine owns it.
type fetcher struct {
	reader   *Reader
	client   *kafka.Client
	addr     string
	wait     time.Duration
	unpacker unpacker
	busy     bool // guarded by the Reader's mutex

	parts    map[kafka.Partition]*part
	arrivals []arrival // not yet queued
	weight   int       // of arrivals
}

// A part is one partition of a fetch.
type part struct {
	cursor  *cursor
	topicID string
	at      Chunk
	leader  kafka.Leader
	checked bool
	failing bool // the last attempt failed, and nothing has shown since that the trouble is over
	err     error
}

type arrival struct {
	cursor *cursor
	chunk  Chunk
}

// dispatch starts fetches whenever it can, until the Reader ends.
func (r *Reader) dispatch() {
	for ctx := r.client.Context(); ; {
		select {
		case <-r.changed:
			r.startFetches()
		case <-ctx.Done():
			r.mu.Lock()
			defer r.mu.Unlock()
			r.stop(ctx.Err())
			return
		}
	}
}

func (r *Reader) startFetches() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.full() {
		return
	}
	starting := map[*fetcher]bool{}
	for p, c := range r.cursors {
		if c.paused || c.busy || c.leader.Addr == "" {
			continue
		}
		if f := r.freeFetcher(c.leader.Addr); f != nil {
			f.parts[p] = &part{cursor: c, topicID: c.topic.ID, at: c.at, leader: c.leader, checked: c.checked, failing: !c.failingSince.IsZero()}
			c.busy, starting[f] = true, true
		}
	}
	for f := range starting {
		f.busy = true
		r.goroutines.Go(f.run)
	}
}

// freeFetcher starts a long poll only when it can take all the broker's partitions.
func (r *Reader) freeFetcher(addr string) *fetcher {
	if r.brokers[addr] == nil {
		r.brokers[addr] = &broker{
			long:  fetcher{reader: r, client: r.client, addr: addr, wait: longPoll, parts: map[kafka.Partition]*part{}},
			short: fetcher{reader: r, client: r.quick, addr: addr, wait: shortPoll, parts: map[kafka.Partition]*part{}},
		}
	}
	switch b := r.brokers[addr]; {
	case b.short.busy:
		return nil
	case b.long.busy:
		return &b.short
	default:
		return &b.long
	}
}

func (f *fetcher) run() {
	err := f.checkEpochs()
	if err == nil {
		err = f.fetch()
	}
	if err == nil {
		f.askForEnds()
	}
	r := f.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	f.queueArrivals()
	for _, p := range f.parts {
		c := p.cursor
		c.busy, c.checked, c.at = false, p.checked, p.at
		if !p.failing {
			c.failingSince = time.Time{}
		}
		if failure := cmp.Or(p.err, err); failure != nil {
			r.fail(c, failure)
		}
	}
	clear(f.parts)
	f.busy = false
	kafka.Signal(r.changed)
}

// checkEpochs asks a new leader where the epoch of the last record read ends in its log (KIP-320).
// If that is before the cursor, the leader lacks records that were read.
func (f *fetcher) checkEpochs() error {
	req := &kmsg.OffsetForLeaderEpochRequest{Version: 3, ReplicaID: -1}
	for topic, parts := range f.byTopic(func(p *part) bool { return !p.checked }) {
		asked := kmsg.OffsetForLeaderEpochRequestTopic{Topic: topic}
		for _, p := range parts {
			asked.Partitions = append(asked.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: p.at.Partition.Index, CurrentLeaderEpoch: p.leader.Epoch.Number(), LeaderEpoch: p.at.Epoch.Number(),
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	if len(req.Topics) == 0 {
		return nil
	}
	res, err := f.client.Request(f.addr, req, req.Version)
	if errors.Is(err, sarama.ErrUnsupportedVersion) { // Java's consumer does without the check, too
		for _, p := range f.parts {
			p.checked = true
		}
		return nil
	}
	if err != nil {
		return err
	}
	for _, topic := range res.(*kmsg.OffsetForLeaderEpochResponse).Topics {
		for _, end := range topic.Partitions {
			p := f.parts[kafka.Partition{Topic: topic.Topic, Index: end.Partition}]
			if p == nil {
				continue
			}
			p.err = kafka.Check(sarama.KError(end.ErrorCode))
			known := p.err == nil && end.EndOffset >= 0 && end.LeaderEpoch <= p.at.Epoch.Number()
			if known && end.EndOffset < p.at.Next {
				p.err = fmt.Errorf("%w: those that were read from offset %d on are no longer in the log", ErrDiverged, end.EndOffset)
			}
			p.checked = p.err == nil
		}
	}
	for _, p := range f.parts {
		if !p.checked {
			p.err = cmp.Or(p.err, sarama.ErrIncompleteResponse)
		}
	}
	return nil
}

func (f *fetcher) byTopic(wanted func(*part) bool) map[string][]*part {
	topics := map[string][]*part{}
	for partition, p := range f.parts {
		if wanted(p) {
			topics[partition.Topic] = append(topics[partition.Topic], p)
		}
	}
	return topics
}

// request names topics by their ids, so that it never reads one that has taken the name of a deleted one.
func (f *fetcher) request() *kmsg.FetchRequest {
	// kmsg sends any tagged field that lacks its default, and a broker hangs up on one that the version does not have.
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.IsolationLevel = 13, int8(sarama.ReadCommitted)
	req.MinBytes, req.MaxBytes, req.MaxWaitMillis = 1, int32(f.reader.aheadBytes/2), int32(f.wait.Milliseconds())
	var behind int32
	for _, p := range f.parts {
		if p.at.HighWatermark < 0 || p.failing || !p.checked { // news of it should not wait
			req.MaxWaitMillis = 0
		}
		if p.at.HighWatermark < 0 || p.at.Next < p.at.StableEnd {
			behind++
		}
	}
	for topic, parts := range f.byTopic(func(p *part) bool { return p.checked }) {
		asked := kmsg.FetchRequestTopic{Topic: topic, TopicID: kafka.IDBytes(parts[0].topicID)}
		if parts[0].topicID == kafka.UnknownID {
			req.Version = 12 // the last that goes by name
		}
		for _, p := range parts {
			wanted := kmsg.NewFetchRequestTopicPartition()
			wanted.Partition, wanted.CurrentLeaderEpoch, wanted.FetchOffset = p.at.Partition.Index, p.leader.Epoch.Number(), p.at.Next
			wanted.PartitionMaxBytes = req.MaxBytes / max(1, min(behind, fetchShares))
			asked.Partitions = append(asked.Partitions, wanted)
		}
		req.Topics = append(req.Topics, asked)
		shuffle(asked.Partitions)
	}
	shuffle(req.Topics)
	return req
}

// shuffle keeps a large batch from starving: a broker sends only the first that it finds whatever its size.
func shuffle[T any](list []T) {
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func (f *fetcher) fetch() error {
	const readCommittedSince = 4
	req := f.request()
	answer, err := f.client.Request(f.addr, req, readCommittedSince)
	if err != nil {
		return err
	}
	res := answer.(*kmsg.FetchResponse)
	owed := res.ThrottleMillis == 0 // the next partition that goes on must get a batch
	for _, topic := range res.Topics {
		sameID := func(asked kmsg.FetchRequestTopic) bool { return asked.TopicID == topic.TopicID }
		if i := slices.IndexFunc(req.Topics, sameID); i >= 0 && topic.Topic == "" {
			topic.Topic = req.Topics[i].Topic
		}
		for i := range topic.Partitions {
			fetched := &topic.Partitions[i]
			p := f.parts[kafka.Partition{Topic: topic.Topic, Index: fetched.Partition}]
			if p == nil {
				continue
			}
			from := p.at.Next
			p.err = f.read(p, fetched)
			if p.err == nil && owed && p.at.Next == from && from < p.at.StableEnd {
				p.err = errNothingSent
			}
			owed = owed && len(fetched.RecordBatches) == 0
		}
	}
	return kafka.Check(sarama.KError(res.ErrorCode))
}

// read turns a partition's answer into chunks. It unpacks no more than there is room for.
func (f *fetcher) read(p *part, fetched *kmsg.FetchResponseTopicPartition) error {
	if err := kafka.Check(sarama.KError(fetched.ErrorCode)); err != nil {
		if errors.Is(err, sarama.ErrInvalidMessage) {
			return fmt.Errorf("%w: the broker cannot read it", ErrCorrupt)
		}
		return err
	}
	block := newBlock(p.at, p.leader.Epoch, fetched, &f.unpacker)
	for {
		chunk, more, err := block.next(f.reader.aheadBytes - f.weight)
		wellAgain := p.failing && (chunk.Next > p.at.Next || chunk.Next >= chunk.StableEnd)
		moved := chunk.Next != p.at.Next || chunk.StableEnd != p.at.StableEnd || chunk.HighWatermark != p.at.HighWatermark
		if wellAgain || (moved && !p.failing) {
			f.arrivals, f.weight = append(f.arrivals, arrival{p.cursor, chunk}), f.weight+chunk.weight
		}
		p.at, p.failing = chunk.emptied(), p.failing && !wellAgain
		if f.weight >= f.reader.aheadBytes {
			more = f.awaitRoom(p.cursor) && more
		}
		if !more {
			return err
		}
	}
}

// awaitRoom queues what has arrived, waits until it is taken, and reports whether the cursor's user wants more.
func (f *fetcher) awaitRoom(c *cursor) bool {
	r := f.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	f.queueArrivals()
	for r.full() && r.err == nil {
		r.room.Wait()
	}
	return r.err == nil && !c.paused && r.cursors[c.at.Partition] == c
}

func (f *fetcher) queueArrivals() {
	for _, a := range f.arrivals {
		f.reader.push(a.cursor, a.chunk)
	}
	f.arrivals, f.weight = nil, 0
}

// askForEnds keeps the high watermarks of failing partitions true: an answer with an error has none.
func (f *fetcher) askForEnds() {
	var failing []kafka.Partition
	for partition, p := range f.parts {
		if p.err != nil && f.client.Leader(partition).Addr == f.addr {
			failing = append(failing, partition)
		}
	}
	ends, _ := f.client.OffsetsOnce(kafka.HighWatermark, failing...) // failing that, the last known ones serve
	for partition, end := range ends {
		f.parts[partition].at.HighWatermark = end
	}
}
