package tools

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/twmb/franz-go/pkg/kadm"

	"bankbalance/internal/testkit"
)

func TestTailShowsOnlyCommittedRecordsAndFindsTheEnd(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic := b.Topic(2) // the second stays empty
	b.Send(topic, values("plain")...)
	b.Begin(topic, values("aborted")...).Abort()
	b.Begin(topic, values("committed")...).Commit()
	b.Begin(topic, values("aborted last")...).Abort()
	b.Await(topic, 2)
	wantLines(t, succeed(t, b.Addr, "balancer tail --from-beginning -e", "--topic", topic).Stdout(), "plain", "committed")
	wantLines(t, succeed(t, b.Addr, "balancer tail -e", "--topic", topic).Stdout())

	b.Begin(topic, values("open")...)
	b.Send(topic, values("behind it")...)
	p := succeed(t, b.Addr, "balancer tail --from-beginning -e", "--topic", topic)
	wantLines(t, p.Stdout(), "plain", "committed")
	p.WantExit(0, "an open transaction hides")
}

func TestTailFormats(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic, tombstone := b.Topic(1), testkit.Record("gone", "")
	tombstone.Value = nil
	b.Send(topic, testkit.Record("k", "\x1b[2J"), testkit.Record("", "keyless"), tombstone)
	for flags, want := range map[string][]string{
		"--max-messages 2": {"\x1b[2J", "keyless"},
		"-e --print-key":   {"k\t\x1b[2J", "null\tkeyless", "gone\tnull"},
		"--max-messages 1 --print-key --key-separator :": {"k:\x1b[2J"},
	} {
		wantLines(t, succeed(t, b.Addr, "balancer tail --from-beginning "+flags, "--topic", topic).Stdout(), want...)
	}

	command := testkit.Command(t, "balancer", "tail", "--bootstrap-server", b.Addr, "--topic", topic, "--from-beginning", "--print-key", "-e")
	terminal, err := pty.Start(command)
	testkit.Must(t, err)
	defer terminal.Close()
	shown, err := bufio.NewReader(terminal).ReadString('\r')
	testkit.Must(t, errors.Join(err, command.Wait()))
	if want := "k\t\\x1b[2J\r"; shown != want {
		t.Errorf("a terminal got %q, want %q", shown, want)
	}
}

func TestTailWaitsForItsTopicAndFollowsNewPartitions(t *testing.T) {
	t.Parallel()
	b, topic := testkit.NewBroker(t), testkit.Name(t)
	start(t, b.Addr, "balancer tail -e", "--topic", topic).WantExit(1, topic, "does not exist")

	p := start(t, b.Addr, "balancer tail", "--topic", topic)
	p.AwaitOutput("waiting for the topic")
	b.CreateTopic(topic, 1)
	b.Send(topic, values("first")...)
	p.AwaitOutput("first")
	b.GrowTopic(topic, 2)
	b.SendWith(b.Client(), topic, testkit.To(1, testkit.Record("", "second")))
	p.AwaitOutput("second")
	p.Stop()
	wantLines(t, p.Stdout(), "first", "second")
}

func TestTailInAGroupResumesAfterTheLastRecordPrinted(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic, group := b.Topic(1), testkit.Name(t)
	tail := func(flags string) *testkit.Process {
		return succeed(t, b.Addr, "balancer tail "+flags, "--topic", topic, "--group", group)
	}
	b.Send(topic, values("old")...)
	wantLines(t, tail("-e").Stdout())
	b.Send(topic, values("a", "b", "c", "deleted", "d")...)
	wantLines(t, tail("--max-messages 2").Stdout(), "a", "b")
	wantLines(t, tail("--max-messages 1 --from-beginning").Stdout(), "c")

	var below kadm.Offsets
	below.AddOffset(topic, 0, 5, -1)
	deleted, err := b.Admin.DeleteRecords(b.Context(), below)
	testkit.Must(t, errors.Join(err, deleted.Error()))
	p := tail("-e")
	wantLines(t, p.Stdout(), "d")
	p.WantExit(0, "offset=4 instead=5")
}

func TestTailMembersSharePartitions(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic, group := b.Topic(4), testkit.Name(t)
	one := start(t, b.Addr, "balancer tail --from-beginning", "--topic", topic, "--group", group)
	other := start(t, b.Addr, "balancer tail --from-beginning", "--topic", topic, "--group", group)
	await := func(want int) {
		t.Helper()
		one.Eventually(func() error {
			got := slices.Sorted(slices.Values(lines(one.Stdout() + other.Stdout())))
			if len(got) != want || len(slices.Compact(got)) != want {
				return fmt.Errorf("printed %q, want %d different lines", got, want)
			}
			return nil
		})
	}
	awaitMembers(t, b, group, 2)
	b.Send(topic, numbered(0, 40, 4)...)
	await(40)
	if got := len(lines(other.Stdout())); got != 20 {
		t.Errorf("one of two members printed %d of 40 records", got)
	}
	other.Stop()
	b.Send(topic, numbered(40, 80, 4)...)
	await(80)
	one.Stop()
	testkit.Must(t, b.CaughtUp(group, topic))
}

func TestTailKeepsOutOfAJobsGroup(t *testing.T) {
	t.Parallel()
	b, j := testkit.NewBroker(t), newJob(t)
	b.CreateTopic(j.input, 1)
	b.Send(j.input, testkit.Record("kakao", `{"amount":1}`))
	running := j.start(t, b.Addr)
	b.Await(j.output, 1)
	start(t, b.Addr, "balancer tail", "--topic", j.input, "--group", j.group).WantExit(1, "belongs to a balancer job")
	running.Stop()
	start(t, b.Addr, "balancer tail", "--topic", j.input, "--group", j.group).WantExit(1, "belongs to a balancer job")

	command := testkit.Command(t, "balancer", "tail", "--bootstrap-server", b.Addr, "--topic", j.output, "--from-beginning", "-e")
	command.Env = append(command.Env, "BALANCER_GROUP="+j.group)
	p := testkit.StartCommand(t, command)
	if p.WantExit(0); !strings.HasPrefix(p.Stdout(), `{"count":1,"balance":1,`) {
		t.Errorf("beside the job's variables, tail printed %q", p.Stdout())
	}
}
