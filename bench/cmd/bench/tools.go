package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/bench/internal/rig"
)

// generate times a producer that has no limit on its rate.
func generate(ctx context.Context, t *trial) (sample, error) {
	topic, err := t.newTopic(ctx)
	if err != nil {
		return sample{}, err
	}
	command := t.generateCommand(ctx, topic, t.input.records)
	if t.program == rival {
		if command, err = t.performanceCommand(ctx, topic); err != nil {
			return sample{}, err
		}
	}
	got, err := t.watchTool(ctx, command, func() (float64, error) {
		written, err := t.session.cluster.Written(ctx, topic)
		return float64(written) / float64(t.input.records), err
	})
	if err != nil {
		return got, err
	}
	written, err := t.session.cluster.Written(ctx, topic)
	if err == nil && written != int64(t.input.records) {
		err = fmt.Errorf("the topic has %d records, want %d", written, t.input.records)
	}
	return got, err
}

func (t *trial) newTopic(ctx context.Context) (string, error) {
	topic, cluster := rig.Name("generated"), t.session.cluster
	t.cleanups = append(t.cleanups, func(ctx context.Context) error { return cluster.DeleteTopics(ctx, topic) })
	return topic, cluster.CreateTopic(ctx, topic, t.input.Partitions, nil)
}

func (t *trial) generateCommand(ctx context.Context, topic string, records int) *exec.Cmd {
	return t.productCommand(ctx, "producer", "generate", "--bootstrap-server", t.session.brokers, "--topic", topic,
		"--accounts", strconv.Itoa(t.input.Keys), "--rate", "0", "--count", strconv.Itoa(records))
}

// performanceCommand is Kafka's ProducerPerformance, with values as large as the producer's keys and values
// together. It gets the peer's JVM, as kafka.sh runs tools on one that is set for a quick start.
func (t *trial) performanceCommand(ctx context.Context, topic string) (*exec.Cmd, error) {
	sampled, err := t.newTopic(ctx)
	if err != nil {
		return nil, err
	}
	if err := execute(t.generateCommand(ctx, sampled, t.input.Keys)); err != nil {
		return nil, err
	}
	lines, err := t.linesOfTopic(ctx, sampled)
	if err != nil {
		return nil, err
	}
	classpath, err := exec.CommandContext(ctx, kafkaScript, "classpath").Output()
	return exec.CommandContext(ctx, "java", "-Xmx1g", "-XX:+UseParallelGC", "-cp", strings.TrimSpace(string(classpath)),
		"org.apache.kafka.tools.ProducerPerformance", "--bootstrap-server", t.session.brokers, "--topic", topic,
		"--num-records", strconv.Itoa(t.input.records), "--throughput", "-1",
		"--record-size", strconv.Itoa(lines.bytes/lines.count-len("\t\n")),
		"--command-property", "acks=all", "enable.idempotence=true", "batch.size=262144"), err
}

// tail times printing a topic into a file.
func tail(ctx context.Context, t *trial) (sample, error) {
	feed, err := t.session.loaded(ctx, t.workload)
	if err != nil {
		return sample{}, err
	}
	want, err := t.linesOfTopic(ctx, feed.Topic)
	if err != nil {
		return sample{}, err
	}
	brokers, count := t.session.brokers, strconv.Itoa(want.count)
	command := t.productCommand(ctx, "balancer", "tail", "--bootstrap-server", brokers, "--topic", feed.Topic,
		"--print-key", "--from-beginning", "--max-messages", count)
	if t.program == rival {
		// kcat rests for up to a second whenever its queue is full, so it gets the largest.
		command = exec.CommandContext(ctx, "kcat", "-C", "-q", "-b", brokers, "-t", feed.Topic, "-K", "\t", "-c", count,
			"-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2097151")
	}
	file, err := os.Create(filepath.Join(t.dir, "printed"))
	if err != nil {
		return sample{}, err
	}
	defer file.Close()
	command.Stdout = file
	got, err := t.watchTool(ctx, command, func() (float64, error) {
		info, err := file.Stat()
		if err != nil {
			return 0, err
		}
		return float64(info.Size()) / float64(want.bytes), nil
	})
	if err != nil {
		return got, err
	}
	printed, err := linesOfFile(file)
	if err == nil && printed != want {
		err = fmt.Errorf("printed %+v, want %+v", printed, want)
	}
	return got, err
}

// watchTool is watch for a command that must do its work and then exit with success.
func (t *trial) watchTool(ctx context.Context, command *exec.Cmd, progress func() (float64, error)) (sample, error) {
	p, err := t.start(command, true)
	if err != nil {
		return sample{}, err
	}
	got, err := t.watch(ctx, func() (float64, error) {
		select {
		case <-p.exited:
			done, err := progress()
			if done < 1 {
				t.abort(fmt.Errorf("the program ended early (%v)", command.ProcessState))
			}
			return done, err
		default:
			return progress()
		}
	})
	if <-p.exited; err == nil && !command.ProcessState.Success() {
		err = errors.New(command.ProcessState.String())
	}
	return got, err
}

// lines sums up lines of text, in whatever order they come.
type lines struct {
	count, bytes int
	checksum     uint32
}

func (l *lines) add(line []byte) {
	l.count++
	l.bytes += len(line) + len("\n")
	l.checksum += crc32.ChecksumIEEE(line)
}

// linesOfTopic sums up a topic as Kafka's tools print it: a key, a tab and a value on each line.
func (t *trial) linesOfTopic(ctx context.Context, topic string) (all lines, err error) {
	reader, err := t.session.cluster.NewReader(topic)
	if err != nil {
		return all, err
	}
	defer reader.Close()
	var line []byte
	err = reader.ReadToEnd(ctx, func(record *kgo.Record) error {
		line = append(append(append(line[:0], record.Key...), '\t'), record.Value...)
		all.add(line)
		return nil
	})
	return all, err
}

func linesOfFile(file *os.File) (all lines, err error) {
	scanner := bufio.NewScanner(io.NewSectionReader(file, 0, math.MaxInt64))
	for scanner.Scan() {
		all.add(scanner.Bytes())
	}
	return all, scanner.Err()
}
