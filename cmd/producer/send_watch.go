package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/ledger"
	"bankbalance/internal/statement"
)

// mostWatched bounds the accounts that are asked for one by one.
const mostWatched = 1000

// A watch finds out what became of the rows of a send, by looking at the job before and after it.
type watch struct {
	api          balancerAPI
	client       *kafka.Client
	group, topic string
	accounts     map[string]bool // nil if there are too many
	before       moment
}

// A moment is the job once it has counted all that its input held.
type moment struct {
	accounts    map[string]account
	input, dead map[kafka.Partition]int64 // where the topics ended before the accounts were asked for
}

// An outcome is what became of the rows.
type outcome struct {
	before, after map[string]account
	dead          map[string]int64 // by reason
	untold        string           // why new rows cannot be told from known ones; "" if they can
}

var errTooMany = errors.New("too many accounts")

// startWatch fails, before anything is sent, unless the balancer counts the topic.
func (c *sendCommand) startWatch(ctx context.Context, address string, files statement.Files) (*watch, error) {
	w := &watch{api: newBalancerAPI(address), topic: c.To.Topic, accounts: map[string]bool{}}
	var status jobStatus
	switch _, err := w.api.get(ctx, "/v1/status", &status); {
	case err != nil:
		return nil, err
	case status.Collection != "accounts":
		return nil, errors.New("no balancer keeps balances there")
	case !slices.Contains(status.Inputs, w.topic):
		return nil, fmt.Errorf("it reads %q, and not %q; see --topic", status.Inputs, w.topic)
	}
	config, err := c.To.Config()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		err := file.Each(func(t *ledger.Transaction) error {
			if len(w.accounts) > mostWatched {
				return errTooMany
			}
			w.accounts[string(t.Account)] = true
			return nil
		})
		if err != nil && !errors.Is(err, errTooMany) {
			return nil, err
		}
	}
	if len(w.accounts) > mostWatched {
		w.accounts = nil
	}
	w.group, w.client = status.Group, kafka.Connect(ctx, config)
	w.before, err = w.look(ctx)
	return w, err
}

func (w *watch) deadLetters() string { return w.group + "-dead-letters" }

// look waits until the job has counted what is in its input now, and then asks for the accounts.
func (w *watch) look(ctx context.Context) (m moment, err error) {
	m.input, err = w.await(w.topic)
	if err != nil {
		return m, err
	}
	// Some of those records may have been passed on to the task that keeps their account.
	if _, err := w.await(w.group + "-repartition"); err != nil {
		return m, err
	}
	m.dead, err = w.ends(w.deadLetters())
	m.accounts = map[string]account{}
	for name := range w.accounts {
		if err != nil {
			break
		}
		m.accounts[name], err = w.api.account(ctx, name)
	}
	return m, err
}

func (w *watch) ends(name string) (map[kafka.Partition]int64, error) {
	topics, err := w.client.Topics(name)
	if err != nil {
		return nil, err
	}
	if _, found := topics[name]; !found {
		return nil, fmt.Errorf("this cluster has no topic %q; does the balancer use another?", name)
	}
	return w.client.Offsets(kafka.HighWatermark, topics[name].All()...)
}

// await returns where a topic ends now, once the job has committed up to there.
func (w *watch) await(topic string) (map[kafka.Partition]int64, error) {
	ends, err := w.ends(topic)
	for least, since := int64(-1), time.Now(); err == nil; w.client.Sleep(50 * time.Millisecond) {
		var committed map[kafka.Partition]kafka.GroupOffset
		committed, err = w.client.GroupOffsets(w.group)
		var left int64
		for p, end := range ends {
			left += max(end-committed[p].Offset, 0)
		}
		switch {
		case left == 0:
			return ends, err
		case left != least:
			least, since = left, time.Now()
		case time.Since(since) > balancerPatience:
			err = fmt.Errorf("it has %s of %s left, and has not moved for a minute; see balancer status", counted(left, "record"), topic)
		}
	}
	return nil, err
}

// finish compares the job with what it was before that many records were sent.
func (w *watch) finish(ctx context.Context, sent int64) (*outcome, error) {
	after, err := w.look(ctx)
	if err != nil {
		return nil, err
	}
	o := &outcome{before: w.before.accounts, after: after.accounts, dead: map[string]int64{}}
	err = w.eachSince(w.deadLetters(), w.before.dead, func(letter *kafka.Record) {
		for _, header := range letter.Headers {
			if string(header.Key) == "reason" && (w.accounts == nil || w.accounts[string(letter.Key)]) {
				o.dead[string(header.Value)]++
				return
			}
		}
	})
	if err != nil || w.accounts == nil {
		o.untold = fmt.Sprintf("the files have more than %d accounts", mostWatched)
		return o, err
	}
	// The counts tell of these rows alone only if nobody else has written to the accounts between the two looks.
	// A record without a key may be any account's, and so may one that names a receiver.
	others := -sent
	err = w.eachSince(w.topic, w.before.input, func(r *kafka.Record) {
		if len(r.Key) == 0 || w.accounts[string(r.Key)] || bytes.Contains(r.Value, []byte(`"to":`)) {
			others++
		}
	})
	if others != 0 {
		o.untold = "others wrote to the topic meanwhile, perhaps to the same accounts"
	}
	return o, err
}

// eachSince visits the committed records that a topic has got since it ended at from.
func (w *watch) eachSince(name string, from map[kafka.Partition]int64, visit func(*kafka.Record)) error {
	topics, err := w.client.Topics(name)
	if err != nil {
		return err
	}
	spans, err := read.Spans(w.client, topics[name], kafka.HighWatermark, topics[name].All()...)
	if err != nil {
		return err
	}
	for i := range spans {
		spans[i].From = max(spans[i].From, from[topics[name].Partition(spans[i].Index)])
	}
	return read.Each(w.client, read.Options{}, spans, func(chunk *read.Chunk) error {
		for record := range chunk.Records() {
			visit(record)
		}
		return nil
	})
}
