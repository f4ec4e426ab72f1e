package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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
	if job.Command == Filter {
		settings = nil
	}
	partitions := f.Book.Topics()[f.Topic]
	return r, errors.Join(
		f.cluster.CreateTopic(ctx, r.Output, partitions, settings),
		f.cluster.CreateTopic(ctx, r.deadLetters(), partitions, map[string]*string{"retention.ms": new("-1")}))
}

func (r *Run) deadLetters() string { return r.Group + "-dead-letters" }

// Close deletes the output, and the topics that the program made.
func (r *Run) Close(ctx context.Context) error { return r.Feed.cluster.DeleteTopics(ctx, r.Group) }

// Progress sums the group's committed offsets on the input, and the offsets that it has to reach.
func (r *Run) Progress(ctx context.Context) (done, total int64, err error) {
	offsets, err := r.Feed.cluster.admin.FetchOffsets(ctx, r.Group)
	r.Feed.mutex.Lock()
	defer r.Feed.mutex.Unlock()
	for at, end := range r.Feed.ends {
		done += min(max(offsets[at.topic][at.partition].At, 0), end)
		total += end
	}
	return done, total, err
}

// CatchUp waits until the group has committed all input that was flushed.
func (r *Run) CatchUp(ctx context.Context) error {
	return Until(ctx, func() error {
		done, total, err := r.Progress(ctx)
		if err == nil && done < total {
			return fmt.Errorf("%d of %d records are committed", done, total)
		}
		return err
	})
}
