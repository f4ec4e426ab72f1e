package stream

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/kafka/write"
)

// A transaction ends as soon as the input runs dry. Under a backlog it ends at one of these bounds.
const (
	maxTransactionAge = 250 * time.Millisecond
	maxChangeBytes    = 16 << 20
)

// roundBytes is about the memory of one round's input. More is a little faster, and shows in the peak memory.
const roundBytes = 5 << 19

// A pump moves records through a term's running tasks. While the workers handle one
// round of chunks, the reader fetches the next and the writer sends the results of the last.
type pump struct {
	*term
	reader  *read.Reader
	workers []*worker
	feeds   map[kafka.Partition]feed
	opened  time.Time // of the open transaction; zero if there is none

	inFlight []*worker // whose sending outboxes the writer has
	sent     chan error
}

type feed struct {
	worker *worker
	source *source
}

// pump runs until the term is to end, and then commits what it holds.
func (t *term) pump(restored <-chan *worker) error {
	p := &pump{
		term: t, feeds: map[kafka.Partition]feed{}, sent: make(chan error, 1),
		reader: read.NewReader(t.client, read.Options{AheadBytes: roundBytes}),
	}
	defer p.reader.Close()
	defer func() { _ = p.awaitSend() }() // the next term looks at the writer
	deadline := time.NewTimer(maxTransactionAge)
	defer deadline.Stop()
	for {
		var err error
		select {
		case <-t.ctx.Done():
			return p.commit()
		case w := <-restored:
			p.start(w)
		case <-p.reader.Ready():
			err = p.round()
		case <-deadline.C:
		}
		if err == nil {
			err = p.advance()
		}
		if err != nil {
			return err
		}
		if !p.opened.IsZero() {
			deadline.Reset(maxTransactionAge - time.Since(p.opened))
		}
	}
}

func (p *pump) start(w *worker) {
	for _, s := range w.feeds {
		from := p.repartition.Topic
		if s.input >= 0 {
			from = p.inputs[s.input].Topic
		}
		p.feeds[s.partition] = feed{w, s}
		p.reader.Add(from, s.partition.Index, s.progress.Next, kafka.UnknownEpoch)
	}
	p.workers = append(p.workers, w)
	w.setState(Running)
}

// round hands the chunks that have arrived to their workers, which run side by side.
func (p *pump) round() error {
	chunks, err := p.reader.Take()
	if err != nil && p.ctx.Err() == nil { // the reader ends with the term, which still commits
		return err
	}
	var busy []*worker
	seen := map[*worker]bool{}
	for _, chunk := range chunks {
		f := p.feeds[chunk.Partition]
		if f.source.push(chunk); !seen[f.worker] {
			seen[f.worker], busy = true, append(busy, f.worker)
		}
	}
	err = each(busy, (*worker).work)
	for _, w := range busy {
		w.publishLags()
		for _, s := range w.feeds { // an ordered job holds chunks back
			if full := len(s.queue) > 1; full != s.paused {
				s.paused = full
				p.reader.Pause(s.partition, full)
			}
		}
	}
	return err
}

// advance commits if it is time to, and otherwise sends what the workers have written.
func (p *pump) advance() error {
	touched := p.touched()
	if len(touched) == 0 {
		return nil
	}
	if err := p.open(touched); err != nil {
		return err
	}
	changeBytes := 0
	for _, w := range p.workers {
		changeBytes += w.changes.Bytes()
	}
	if !p.behind() || changeBytes > maxChangeBytes || time.Since(p.opened) >= maxTransactionAge {
		return p.commit()
	}
	return p.send(p.touched())
}

// open begins a transaction unless one is open. That has to wait for the markers of the last,
// so what has arrived in the meantime joins this one rather than wait for the next.
func (p *pump) open(touched []*worker) error {
	if !p.opened.IsZero() {
		return nil
	}
	p.opened = time.Now()
	if err := p.writer.Begin(partitionsOf(touched)); err != nil {
		return err
	}
	if err := p.writer.BeginOffsets(); err != nil || p.behind() {
		return err
	}
	return p.round()
}

// partitionsOf lists the partitions that the workers write to in most transactions.
func partitionsOf(workers []*worker) (partitions []kafka.Partition) {
	for _, w := range workers {
		partitions = append(partitions, w.out.output.Partition, w.out.state.Partition)
	}
	return partitions
}

// behind reports whether Kafka is known to have more input.
func (p *pump) behind() bool {
	for _, f := range p.feeds {
		if f.source.behind() && f.source.highWatermark >= 0 {
			return true
		}
	}
	return false
}

func (p *pump) touched() (touched []*worker) {
	for _, w := range p.workers {
		if w.touched {
			touched = append(touched, w)
		}
	}
	return touched
}

// send starts to write the workers' outboxes, once the last send has ended.
func (p *pump) send(workers []*worker) error {
	if err := p.awaitSend(); err != nil {
		return err
	}
	var boxes []*write.Outbox
	for _, w := range workers {
		w.out, w.sending = w.sending, w.out
		boxes = append(boxes, w.sending.all...)
	}
	p.inFlight = workers
	go func() {
		err := p.writer.Begin(partitionsOf(workers))
		if err == nil {
			err = p.writer.Send(boxes)
		}
		p.sent <- err
	}()
	return nil
}

func (p *pump) awaitSend() error {
	if p.inFlight == nil {
		return nil
	}
	workers := p.inFlight
	p.inFlight = nil
	if err := <-p.sent; err != nil {
		return err
	}
	for _, w := range workers {
		if box := w.sending.output; box.Len() > 0 && w.rows != nil {
			w.outputEnd, w.outputTip = box.End, box.End
		}
		w.stateEnd = w.sending.state.End
		for _, box := range w.sending.all {
			box.Reset()
		}
	}
	return nil
}

// cores is what the process started with. A program may then give Go more threads, to keep some free for queries.
var cores = runtime.GOMAXPROCS(0)

// each runs do for every worker, on as many cores as there are.
func each(workers []*worker, do func(*worker) error) error {
	var (
		errs    = make([]error, len(workers))
		next    atomic.Int64
		helpers sync.WaitGroup
	)
	run := func() {
		for i := next.Add(1) - 1; i < int64(len(workers)); i = next.Add(1) - 1 {
			errs[i] = do(workers[i])
		}
	}
	for range min(len(workers), cores) - 1 {
		helpers.Go(run)
	}
	run()
	helpers.Wait()
	return cmp.Or(errs...)
}
