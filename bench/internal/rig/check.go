package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit/book"
)

// Check holds every committed update and dead letter against the input, which must be flushed.
// It waits for results that are missing. Then it checks any windows or sessions at the addresses,
// in turn, and calls stop. Whatever the program committed until it stopped must be right too.
func (r *Run) Check(ctx context.Context, addresses []string, stop func()) error {
	audit := r.Feed.Book.Audit()
	bank, _ := audit.(*book.BankAudit)
	if r.job.Latest {
		bank.AllowSkips()
	}
	reader, err := r.Feed.cluster.NewReader(append(r.letterTopics(), r.Output)...)
	if err != nil {
		return err
	}
	defer reader.Close()
	visit := func(record *kgo.Record) error {
		if record.Topic == r.Output {
			return audit.Update(record)
		}
		return audit.DeadLetter(record)
	}
	if err := reader.readUntil(ctx, visit, audit.Complete); err != nil {
		return err
	}
	if r.job.Spans != nil {
		if err := bank.CheckSpans(*r.job.Spans, askInTurn(ctx, addresses)); err != nil {
			return err
		}
	}
	stop()
	if err := reader.ReadToEnd(ctx, visit); err != nil {
		return err
	}
	return audit.Complete()
}

// askInTurn returns a function that gets a path from the next address, and tries again while that is unavailable.
func askInTurn(ctx context.Context, addresses []string) func(path string) ([]byte, error) {
	turn := 0
	return func(path string) (body []byte, err error) {
		turn++
		url := "http://" + addresses[turn%len(addresses)] + path
		var status int
		err = Until(ctx, func() (err error) {
			if status, body, err = get(ctx, url); status == http.StatusServiceUnavailable {
				return fmt.Errorf("%s is unavailable: %s", url, body)
			}
			return err
		})
		if err == nil && status != http.StatusOK {
			return nil, fmt.Errorf("%s: status %d: %s", url, status, body)
		}
		return body, err
	}
}

func get(ctx context.Context, url string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

// A Reader reads the committed records of topics that are written in transactions only, or without any.
type Reader struct {
	client *kgo.Client
	topics []string
	next   map[place]int64
}

// NewReader starts at the beginning of the topics.
func (c *Cluster) NewReader(topics ...string) (*Reader, error) {
	client, err := c.Client(kgo.ConsumeTopics(topics...), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxPartitionBytes(4<<20))
	return &Reader{client, topics, map[place]int64{}}, err
}

// Close ends the connection.
func (r *Reader) Close() { r.client.Close() }

// ReadToEnd visits the records up to the present high watermarks, and so waits for open transactions.
func (r *Reader) ReadToEnd(ctx context.Context, visit func(*kgo.Record) error) error {
	var ends kadm.ListedOffsets
	if err := Until(ctx, func() (err error) {
		ends, err = kadm.NewClient(r.client).ListEndOffsets(ctx, r.topics...)
		return errors.Join(err, ends.Error())
	}); err != nil {
		return err
	}
	for topic, partitions := range ends {
		for partition, end := range partitions {
			for r.next[place{topic, partition}] < end.Offset {
				if err := r.poll(ctx, visit); err != nil {
					return fmt.Errorf("reading %v: %w", r.topics, err)
				}
			}
		}
	}
	return nil
}

func (r *Reader) poll(ctx context.Context, visit func(*kgo.Record) error) error {
	// The client retries what it can; a record that it could not read would show as missing.
	for record := range r.client.PollFetches(ctx).RecordsAll() {
		r.next[place{record.Topic, record.Partition}] = record.Offset + 1
		if record.Attrs.IsControl() {
			continue
		}
		if err := visit(record); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// readUntil reads on for as long as complete names something that is missing.
func (r *Reader) readUntil(ctx context.Context, visit func(*kgo.Record) error, complete func() error) error {
	var missing error
	for {
		if err := r.ReadToEnd(ctx, visit); err != nil {
			return errors.Join(err, missing)
		}
		if missing = complete(); missing == nil {
			return nil
		}
		time.Sleep(5 * pollInterval)
	}
}
