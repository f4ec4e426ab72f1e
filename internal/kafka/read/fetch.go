package read

import (
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

const (
	minFetchBytes = 32 << 10
	// fetchShares is among how many partitions a fetch is shared, so that several tasks get work from it.
	fetchShares = 4
	// A broker holds a fetch that finds nothing for idleWait. The shorter waits keep
	// that from holding up a partition that is about to be added, or resumed.
	idleWait   = time.Second
	eagerWait  = 50 * time.Millisecond
	pausedWait = 2 * time.Millisecond
)

// startFetches gives each idle broker a fetch, unless enough is waiting to be taken.
func (r *Reader) startFetches() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queued > r.options.AheadBytes/2 {
		return
	}
	wait, led := idleWait, map[string][]*cursor{}
	if r.eager {
		wait = eagerWait
	}
	for _, c := range r.cursors {
		switch {
		case c.paused:
			wait = min(wait, pausedWait)
		case c.leader != "" && !r.fetching[c.leader]:
			led[c.leader] = append(led[c.leader], c)
		}
	}
	for addr, cursors := range led {
		r.fetching[addr] = true
		go r.fetch(addr, cursors, r.request(cursors, wait))
	}
}

func (r *Reader) request(cursors []*cursor, wait time.Duration) *sarama.FetchRequest {
	req := &sarama.FetchRequest{
		Version: 11, Isolation: sarama.ReadCommitted, SessionEpoch: -1,
		MinBytes: 1, MaxBytes: int32(r.size), MaxWaitTime: int32(wait.Milliseconds()),
	}
	behind := 0
	for _, c := range cursors {
		if c.highWatermark < 0 {
			req.MaxWaitTime = 0
		}
		if c.highWatermark < 0 || c.next < c.stableEnd {
			behind++
		}
	}
	// A broker sends the first batch that it finds whole, whatever its size, and sarama
	// lists partitions in a map's changing order: no large batch starves.
	share := int32(r.size / max(1, min(behind, fetchShares)))
	for _, c := range cursors {
		req.AddBlock(c.partition.Topic, c.partition.Index, c.next, share, -1)
	}
	return req
}

// fetch runs one request. While it does, nothing else moves its cursors.
func (r *Reader) fetch(addr string, cursors []*cursor, req *sarama.FetchRequest) {
	var res *sarama.FetchResponse
	err := r.client.At(addr, func(conn *sarama.Broker) (err error) {
		if res, err = conn.Fetch(req); err != nil {
			return err
		}
		return kafka.Check(sarama.KError(res.ErrorCode))
	})
	var (
		chunks []Chunk
		failed []*cursor
		weight int
	)
	for _, c := range cursors {
		chunk, chunkErr := Chunk{}, err
		if err == nil {
			chunk, chunkErr = c.read(res)
		}
		if chunkErr != nil {
			r.stumble(chunkErr)
			failed = append(failed, c)
		} else if chunk.Next != c.next || chunk.StableEnd != c.stableEnd || chunk.HighWatermark != c.highWatermark {
			chunks, weight = append(chunks, chunk), weight+chunk.weight()
		}
	}
	r.deliver(addr, chunks, weight, failed)
}

func (c *cursor) read(res *sarama.FetchResponse) (Chunk, error) {
	block := res.GetBlock(c.partition.Topic, c.partition.Index)
	if block == nil { // as from a broker that throttles
		return Chunk{Partition: c.partition, Next: c.next, StableEnd: c.stableEnd, HighWatermark: c.highWatermark}, nil
	}
	if err := kafka.Check(block.Err); err != nil {
		return Chunk{}, c.partition.Wrap(err)
	}
	return newChunk(c.partition, c.next, block)
}

func (r *Reader) deliver(addr string, chunks []Chunk, weight int, failed []*cursor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range failed {
		c.leader = ""
	}
	for _, chunk := range chunks {
		if c := r.cursors[chunk.Partition]; c != nil {
			c.next, c.stableEnd, c.highWatermark = chunk.Next, chunk.StableEnd, chunk.HighWatermark
		}
	}
	r.queue, r.queued = append(r.queue, chunks...), r.queued+weight
	r.resize(weight)
	delete(r.fetching, addr)
	if len(chunks) > 0 {
		kafka.Signal(r.ready)
	}
	kafka.Signal(r.changed)
}

// resize steers the bytes asked for by what they unpacked to: small or compressed records take many times their size.
func (r *Reader) resize(weight int) {
	switch ahead := r.options.AheadBytes; {
	case weight > ahead*5/4:
		r.size = max(r.size*3/4, minFetchBytes)
	case weight > r.size/4 && weight < ahead*3/4:
		r.size = min(r.size*5/4, ahead)
	}
}
