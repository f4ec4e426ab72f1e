package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// A Run is one program's turn at a job: its group and its output. Many runs may read one feed.
type Run struct {
	Feed          *Feed
	Group, Output string
	job           Job
}

// Name returns a new name for a topic or group, which is no prefix of another.
func Name(kind string) string { return kind + "-" + strings.ToLower(rand.Text()[:8]) }

// NewRun creates the output topics.
func (f *Feed) NewRun(ctx context.Context, job Job) (*Run, error) {
	group := Name("run")
	r := &Run{Feed: f, Group: group, Output: group + "-out", job: job}
	// The lag keeps the log cleaner away from updates that the audit has yet to read.
	settings := map[string]*string{"cleanup.policy": new("compact"), "min.compaction.lag.ms": new("86400000")}
	if job.Command == Filter || job.Join == Lookup {
		settings = nil
	}
	partitions := f.Book.Topics()[f.Topic]
	err := f.cluster.CreateTopic(ctx, r.Output, partitions, settings)
	for _, topic := range r.letterTopics() {
		err = errors.Join(err, f.cluster.CreateTopic(ctx, topic, partitions, map[string]*string{"retention.ms": new("-1")}))
	}
	return r, err
}

// Declined names the topic of declined commands.
func (r *Run) Declined() string { return r.Group + "-declined" }

// letterTopics lists the topics of the records that do not count.
func (r *Run) letterTopics() []string {
	if r.job.Commands != "" {
		return []string{r.Group + "-dead-letters", r.Declined()}
	}
	return []string{r.Group + "-dead-letters"}
}

// Close deletes the output, and the topics that the program made.
func (r *Run) Close(ctx context.Context) error { return r.Feed.cluster.DeleteTopics(ctx, r.Group) }

// A Mark is the end of each input partition at some time.
type Mark map[place]int64

// Mark returns the ends of the input that Kafka has acknowledged.
func (f *Feed) Mark() Mark {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return maps.Clone(f.ends)
}

// Progress sums the group's committed offsets on the input up to a mark, and the mark's own.
func (r *Run) Progress(ctx context.Context, mark Mark) (done, total int64, err error) {
	offsets, err := r.Feed.cluster.admin.FetchOffsets(ctx, r.Group)
	for at, end := range mark {
		done += min(max(offsets[at.topic][at.partition].At, 0), end)
		total += end
	}
	return done, total, err
}

// CatchUp waits until the group has committed all input that was flushed.
func (r *Run) CatchUp(ctx context.Context) error {
	return Until(ctx, func() error {
		done, total, err := r.Progress(ctx, r.Feed.Mark())
		if err == nil && done < total {
			return fmt.Errorf("%d of %d records are committed", done, total)
		}
		return err
	})
}

// OpenTransactions describes what may hold the run up: the transactions that are open on its
// partitions, and what their coordinators know of them.
func (r *Run) OpenTransactions(ctx context.Context) string {
	admin := r.Feed.cluster.admin
	topics, topicsErr := admin.ListTopicsWithInternal(ctx, r.Feed.Topic, r.Output, r.Group+"-state", r.Group+"-repartition", "__consumer_offsets")
	producers, producersErr := admin.DescribeProducers(ctx, topics.TopicsSet())
	transactions, transactionsErr := admin.DescribeTransactions(ctx)
	if err := errors.Join(topicsErr, producersErr, transactionsErr); err != nil {
		return err.Error()
	}
	lines := []string{"open transactions:"}
	for _, p := range producers.SortedProducers() {
		if p.CurrentTxnStartOffset < 0 {
			continue
		}
		known := "unknown"
		for _, t := range transactions {
			if t.ProducerID == p.ProducerID {
				known = fmt.Sprintf("%s, %s in epoch %d", t.TxnID, t.State, t.ProducerEpoch)
			}
		}
		lines = append(lines, fmt.Sprintf("%s-%d from offset %d, by producer %d in epoch %d; to its coordinator it is %s",
			p.Topic, p.Partition, p.CurrentTxnStartOffset, p.ProducerID, p.ProducerEpoch, known))
	}
	return strings.Join(lines, "\n")
}
