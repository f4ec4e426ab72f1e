package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

func commit(t *testing.T, b *testkit.Broker, group, topic string, offsets ...int64) {
	t.Helper()
	var all kadm.Offsets
	for partition, offset := range offsets {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	testkit.Eventually(t, func() error { return b.Admin.CommitAllOffsets(b.Context(), group, all) })
}

// tableRows returns a table's lines with single spaces, sorted.
func tableRows(table string) (rows []string) {
	for _, line := range lines(table) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	slices.Sort(rows)
	return rows
}

func TestStatusShowsTrueLagAndBlockedPartitions(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic, group := b.Topic(4), "g"+testkit.Name(t)
	to := func(partition int32) *kgo.Record { return testkit.To(partition, testkit.Record("", "x")) }
	b.Send(topic, to(0), to(0), to(0), to(3), to(3))
	b.Begin(topic, to(1)).Commit()
	b.Begin(topic, to(1)).Abort()
	b.Begin(topic, to(2))
	b.Send(topic, to(2))
	var below kadm.Offsets
	below.AddOffset(topic, 3, 2, -1)
	deleted, err := b.Admin.DeleteRecords(b.Context(), below)
	testkit.Must(t, errors.Join(err, deleted.Error()))
	commit(t, b, group, topic, 1, 1, 0, 0)

	want := []string{
		"GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID NOTE",
		group + " " + topic + " 0 1 3 2 - - - -",
		group + " " + topic + " 1 1 4 0 - - - -", // two markers and an aborted record are left
		group + " " + topic + " 2 0 2 2 - - - blocked by an open transaction at offset 0",
		group + " " + topic + " 3 0 2 2 - - - 2 offsets were deleted unread",
	}
	testkit.Eventually(t, func() error { // markers follow a transaction's end
		if got := tableRows(succeed(t, b.Addr, "balancer status", "--group", group).Stdout()); !slices.Equal(got, want) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})

	var status struct {
		Lag        int
		Partitions []struct {
			Lag     int
			Blocked bool
		}
	}
	testkit.Must(t, json.Unmarshal([]byte(succeed(t, b.Addr, "balancer status --json", "--group", group).Stdout()), &status))
	if got := fmt.Sprint(status); got != "{6 [{2 false} {0 false} {2 true} {2 false}]}" {
		t.Errorf("the JSON holds %s", got)
	}
	if listed := lines(succeed(t, b.Addr, "balancer status --list").Stdout()); !slices.Contains(listed, group) {
		t.Errorf("the groups are %q", listed)
	}
	start(t, b.Addr, "balancer status", "--group", testkit.Name(t)).WantExit(1, "does not exist")
}

func TestStatusGivesUpOnABrokerThatIsDown(t *testing.T) {
	t.Parallel()
	addr := testkit.FreeAddr(t)
	start(t, addr, "balancer status").WantExit(1, "no broker answered at "+addr)
}

func TestStatusAgreesWithKafkasOwnTool(t *testing.T) {
	t.Parallel()
	b := testkit.RealBroker(t)
	agree := func(t *testing.T, group string, rows int) {
		t.Helper()
		testkit.Eventually(t, func() error {
			ours := tableRows(succeed(t, b.Addr, "balancer status", "--group", group).Stdout())
			theirs := tableRows(testkit.KafkaTool(t, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
				"--bootstrap-server", b.Addr, "--describe", "--group", group))
			theirs = slices.DeleteFunc(theirs, func(row string) bool { return strings.HasSuffix(row, "has no active members.") })
			if !slices.Equal(ours, theirs) || len(ours) < rows+1 {
				return fmt.Errorf("status says\n%s\nKafka's tool says\n%s", strings.Join(ours, "\n"), strings.Join(theirs, "\n"))
			}
			return nil
		})
	}
	filled := func(t *testing.T) (topic, group string) {
		topic, group = b.Topic(3), testkit.Name(t)
		b.Send(topic, numbered(0, 30, 3)...)
		commit(t, b, group, topic, 4, 10) // none on the third partition
		return topic, group
	}

	t.Run("no members", func(t *testing.T) {
		_, group := filled(t)
		agree(t, group, 2)
	})
	t.Run("the classic protocol", func(t *testing.T) {
		topic, group := filled(t)
		b.Client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
		awaitMembers(t, b, group, 1)
		agree(t, group, 3)
	})
	t.Run("the consumer protocol", func(t *testing.T) {
		topic, group := filled(t)
		b.Client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())
		agree(t, group, 3)
	})
	t.Run("the balance job", func(t *testing.T) {
		j := newJob(t)
		succeed(t, b.Addr, "producer --count 30 --rate 0 --partitions 2", "--topic", j.input)
		j.start(t, b.Addr)
		b.Await(j.output, 30)
		agree(t, j.group, 2)
	})
}
