package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/bench/internal/rig"
)

const (
	kafkaScript = "scripts/kafka.sh"
	peerScript  = "bench/peer/run.sh"
)

// A session has the broker, the programs and the loaded inputs that its trials share.
type session struct {
	options
	dir      string
	registry string // its URL
	cluster  *rig.Cluster
	feeds    map[input]*rig.Feed
	results  *results
}

// measureAll goes on past a workload that fails, and returns all failures.
func measureAll(ctx context.Context, o options, chosen []workload, results *results) (err error) {
	s := &session{options: o, feeds: map[input]*rig.Feed{}, results: results}
	if s.dir, err = os.MkdirTemp("", "bankbalance-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
	if err := s.build(ctx); err != nil {
		return err
	}
	if s.brokers == "" {
		defer func() { err = errors.Join(err, s.kafka(context.WithoutCancel(ctx), "stop")) }()
		if err := s.kafka(ctx, "start"); err != nil {
			return err
		}
	}
	if s.cluster, err = rig.Connect(s.brokers); err != nil {
		return err
	}
	defer s.cluster.Close()
	registry := rig.NewRegistry()
	defer registry.Close()
	s.registry = registry.URL
	for i, w := range chosen {
		err = errors.Join(err, s.measure(ctx, w))
		neededLater := slices.ContainsFunc(chosen[i+1:], func(later workload) bool { return later.input == w.input })
		if feed := s.feeds[w.input]; feed != nil && !neededLater {
			err = errors.Join(err, feed.Close(ctx))
			delete(s.feeds, w.input)
		}
	}
	return err
}

func (s *session) build(ctx context.Context) error {
	if s.bin == "" {
		s.bin = s.dir
		command := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", s.bin, "./cmd/balancer", "./cmd/producer")
		command.Env = append(os.Environ(), "CGO_ENABLED=0")
		if err := execute(command); err != nil {
			return err
		}
	}
	if s.peerRuns == 0 {
		return nil
	}
	return execute(exec.CommandContext(ctx, peerScript, "build"))
}

// kafka starts or stops the session's own broker.
func (s *session) kafka(ctx context.Context, verb string) error {
	const port = "19192"
	command := exec.CommandContext(ctx, kafkaScript, verb)
	command.Env = append(os.Environ(), "KAFKA_PORT="+port, "KAFKA_DIR="+filepath.Join(s.dir, "kafka"))
	s.brokers = "127.0.0.1:" + port
	return execute(command)
}

func execute(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(command.Args, " "), err, output)
	}
	return nil
}

// measure lets the programs take turns, so that a change in the machine's speed meets both.
// A program that fails has no further turn.
func (s *session) measure(ctx context.Context, w workload) (failures error) {
	runs := map[program]int{product: s.runs, rival: s.peerRuns}
	if w.peer.absent {
		runs[rival] = 0
	}
	for turn := range max(s.runs, s.peerRuns) {
		for _, p := range []program{product, rival} {
			if turn >= runs[p] || ctx.Err() != nil {
				continue
			}
			if err := s.record(ctx, w, p, turn); err != nil {
				runs[p], failures = 0, errors.Join(failures, err)
			}
		}
	}
	return failures
}

// record runs one trial, and prints and saves its result at once.
func (s *session) record(ctx context.Context, w workload, p program, turn int) error {
	began, name := time.Now(), fmt.Sprintf("%s, %s, run %d", w.name, p, turn+1)
	got, err := s.try(ctx, w, p)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		log.Printf("%s FAILED: %v", name, err)
		return errors.Join(fmt.Errorf("%s failed", name), s.results.forget(w, p))
	}
	log.Printf("%s (%.0f s): %v", name, time.Since(began).Seconds(), got)
	return s.results.add(w, p, turn, got)
}

// loaded returns the workload's input, which it loads at the first call.
func (s *session) loaded(ctx context.Context, w workload) (*rig.Feed, error) {
	if feed := s.feeds[w.input]; feed != nil {
		return feed, nil
	}
	feed, err := s.newFeed(ctx, w)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if w.input.transaction > 0 {
		err = feed.LoadInTransactions(ctx, w.input.records, w.input.transaction)
	} else {
		err = feed.Load(ctx, w.input.records)
	}
	if err != nil {
		return nil, errors.Join(err, feed.Close(ctx))
	}
	log.Printf("%s: loaded %d records in %.0f s", w.name, feed.Sent, time.Since(began).Seconds())
	s.feeds[w.input] = feed
	return feed, nil
}

var codecs = map[string]kgo.CompressionCodec{"": kgo.NoCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()}

func (s *session) newFeed(ctx context.Context, w workload) (*rig.Feed, error) {
	shape := w.input.Shape
	shape.Topic = rig.Name("input")
	return s.cluster.NewFeed(ctx, w.job, shape, kgo.ProducerBatchCompression(codecs[w.input.codec]))
}
