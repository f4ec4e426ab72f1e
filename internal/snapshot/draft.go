package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"errors"
	"io"
	"os"
	"slices"
)

// A Draft collects items for a file. Of those with one kind, task and key it keeps the last, as Kafka's compaction does.
// Whenever its memory is full, it sorts that into a run in a temporary file. The runs are merged in the end.
type Draft struct {
	maxBytes int
	memory   []byte
	places   []place

	scratch *os.File
	runEnds []int64
}

// A place is where an entry lies in a Draft's memory.
type place struct{ name, body, end uint32 }

// NewDraft keeps its temporary file in the folder.
func NewDraft(folder string) (*Draft, error) {
	scratch, err := os.CreateTemp(folder, ".balancer-draft-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(scratch.Name()) // so that not even a kill leaves it behind, where the system allows that
	return &Draft{maxBytes: 32 << 20, scratch: scratch}, nil
}

// Close deletes the temporary file.
func (d *Draft) Close() {
	_ = d.scratch.Close()
	_ = os.Remove(d.scratch.Name())
}

// Add copies an item. A Row or State without a value deletes its key.
func (d *Draft) Add(item *Item) error {
	at := place{name: uint32(len(d.memory))}
	d.memory = item.appendName(d.memory)
	at.body = uint32(len(d.memory))
	d.memory = item.appendBody(d.memory)
	at.end = uint32(len(d.memory))
	d.places = append(d.places, at)
	if len(d.memory) < d.maxBytes {
		return nil
	}
	return d.writeRun()
}

func (d *Draft) entry(at place) entry {
	return entry{d.memory[at.name:at.body], d.memory[at.body:at.end]}
}

func (d *Draft) writeRun() error {
	slices.SortFunc(d.places, func(a, b place) int {
		return cmp.Or(bytes.Compare(d.memory[a.name:a.body], d.memory[b.name:b.body]), int(a.name)-int(b.name))
	})
	w := bufio.NewWriterSize(d.scratch, bufferBytes)
	for i, at := range d.places {
		if i+1 == len(d.places) || !bytes.Equal(d.entry(at).name, d.entry(d.places[i+1]).name) {
			_ = d.entry(at).write(w) // Flush reports it
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	end, err := d.scratch.Seek(0, io.SeekCurrent)
	d.memory, d.places, d.runEnds = d.memory[:0], d.places[:0], append(d.runEnds, end)
	return err
}

// Each visits the items in order of kind, task and key. An item is good until visit returns.
func (d *Draft) Each(visit func(*Item) error) error {
	if err := d.writeRun(); err != nil {
		return err
	}
	open, err := d.openRuns()
	var (
		last []byte
		item Item
	)
	for err == nil && len(open) > 0 {
		if e := open[0].head; !bytes.Equal(e.name, last) {
			last = append(last[:0], e.name...)
			if len(e.body) > 0 {
				err = item.decode(e)
			}
			if len(e.body) > 0 && err == nil {
				err = visit(&item)
			}
		}
		err = cmp.Or(err, open.advance())
	}
	return err
}

func (d *Draft) openRuns() (open runs, _ error) {
	var start int64
	for age, end := range d.runEnds {
		if end > start {
			r := &run{reader: bufio.NewReaderSize(io.NewSectionReader(d.scratch, start, end-start), 16<<10), number: age}
			if err := r.head.read(r.reader); err != nil {
				return nil, err
			}
			heap.Push(&open, r)
		}
		start = end
	}
	return open, nil
}

// A run is sorted entries, of which head is the next.
type run struct {
	reader *bufio.Reader
	head   entry
	number int
}

// runs are a heap. Among equal names, the newest run's comes first.
type runs []*run

func (h runs) Len() int      { return len(h) }
func (h runs) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runs) Push(r any)   { *h = append(*h, r.(*run)) }

func (h runs) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].head.name, h[j].head.name), h[j].number-h[i].number) < 0
}

func (h *runs) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

// advance moves the first run on to its next entry.
func (h *runs) advance() error {
	first := (*h)[0]
	err := first.head.read(first.reader)
	if errors.Is(err, io.EOF) {
		heap.Pop(h)
		return nil
	}
	heap.Fix(h, 0)
	return err
}
