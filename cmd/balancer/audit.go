package main

import (
	"os/signal"
	"runtime/debug"
	"syscall"

	"bankbalance/internal/audit"
	"bankbalance/internal/cli"
)

// auditFlags are those of the commands that read a whole balance job from Kafka.
type auditFlags struct {
	cli.Kafka `embed:""`
	Topics    balanceTopics      `embed:""`
	Registry  cli.SchemaRegistry `embed:""`
	CacheSize cli.ByteSize       `default:"256MiB" placeholder:"SIZE" help:"The most to hold in memory; the rest goes to a folder in TMPDIR, which is slower (default: ${default})."`
}

func (f *auditFlags) options() audit.Options {
	return audit.Options{
		Input: f.Topics.InputTopic, Output: f.Topics.OutputTopic, Group: f.Topics.Group, CacheBytes: int(f.CacheSize),
		Registry: registries(f.Registry, f.Kafka),
	}
}

func (f *auditFlags) prepareProcess() {
	signal.Ignore(syscall.SIGPIPE) // after `| head`, the temporary folder must still be deleted
	const workingBytes = 128 << 20
	debug.SetGCPercent(400) // little is live in a small audit, so by default collecting takes a third of the time
	debug.SetMemoryLimit(int64(f.CacheSize)*3/2 + workingBytes)
}
