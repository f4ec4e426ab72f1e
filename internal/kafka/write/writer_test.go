package write

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"bankbalance/internal/kafka"
	"bankbalance/internal/testkit"
)

// A desk is a Writer with a topic of one partition.
type desk struct {
	*Writer
	t         *testing.T
	partition kafka.Partition
}

func newDesk(t *testing.T, b *testkit.Broker, config kafka.Config) desk {
	topic := b.Topic(1)
	writer, err := (&Identity{TransactionalID: topic, Group: topic, Timeout: 10 * time.Second}).NewWriter(kafka.Connect(t.Context(), config))
	testkit.Must(t, err)
	return desk{writer, t, kafka.Partition{Topic: topic}}
}

func at(addr string) kafka.Config { return kafka.Config{Brokers: strings.Split(addr, ",")} }

// write sends about so many bytes.
func (d desk) write(bytes int) {
	d.t.Helper()
	box := NewOutbox(d.partition, kafka.Settings{MaxBatchBytes: 1 << 20})
	for box.Bytes() < bytes {
		box.Add(&kafka.Record{Value: make([]byte, 100)})
	}
	testkit.Must(d.t, d.Send([]*Outbox{box}))
}

func (d desk) join() (kafka.Generation, map[kafka.Partition]kafka.GroupOffset) {
	member := d.client.NewMember(kafka.MemberOptions{Group: d.identity.Group, Assignor: "none", Session: 10 * time.Second})
	g, _, err := member.Join(kafka.Subscription{Topics: []string{d.partition.Topic}},
		func(map[string]kafka.Subscription) (map[string]kafka.Share, error) { return nil, nil })
	testkit.Must(d.t, err)
	return g, map[kafka.Partition]kafka.GroupOffset{d.partition: {Offset: 7, Metadata: "seven"}}
}

func TestConnectionsThatWereClosedWhileIdleAreNoFault(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	proxy := b.Proxy()
	d := newDesk(t, b, at(proxy.Addr))
	for range 2 {
		d.write(1)
		testkit.Must(t, d.Commit())
		time.Sleep(1100 * time.Millisecond)
		proxy.HangUp()
	}
	b.Await(d.partition.Topic, 2)
}

func TestRefusedOffsetsBarTheCommitUntilLaterOnesAreTaken(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	d := newDesk(t, b, at(b.Addr))
	g, offsets := d.join()
	stale := g
	stale.Number--
	d.write(1)
	if refusal, commit := d.SendOffsets(stale, offsets), d.Commit(); !kafka.GenerationEnded(refusal) || commit == nil {
		t.Fatalf("stale offsets give %v, and the commit %v", refusal, commit)
	}
	testkit.Must(t, d.SendOffsets(g, offsets))
	if _, pending, err := d.client.StableGroupOffsets(g.Group, d.partition); len(pending) != 1 || err != nil {
		t.Errorf("pending are %v: %v", pending, err)
	}
	testkit.Must(t, d.Commit())
	b.Await(d.partition.Topic, 1)
}

func TestOnlyTheVersionsThatSafetyRestsOnAreRequired(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		key     kmsg.Key
		version int16
		enough  bool
	}{{kmsg.OffsetFetch, 7, true}, {kmsg.Metadata, 8, true}, {kmsg.Produce, 7, true}, {kmsg.OffsetFetch, 6, false}, {kmsg.TxnOffsetCommit, 2, false}} {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(int16(c.key), c.version)
		b, _ := testkit.FakeBroker(t, kfake.MaxVersions(versions))
		d := newDesk(t, b, at(b.Addr))
		testkit.Must(t, d.client.WaitForBrokers())
		g, offsets := d.join()
		d.write(1)
		_, _, err := d.client.StableGroupOffsets(g.Group, d.partition)
		err = errors.Join(err, d.SendOffsets(g, offsets), d.Commit())
		refused := kafka.Permanent(err) && strings.Contains(err.Error(), c.key.Name())
		if (err == nil) != c.enough || refused == c.enough {
			t.Errorf("with version %d of %s: %v", c.version, c.key.Name(), err)
		}
	}
}

func TestAThrottleIsWaitedOutBeforeTheNextTransaction(t *testing.T) {
	t.Parallel()
	const throttle = 400 * time.Millisecond
	b := testkit.NewBroker(t)
	proxy := b.Proxy()
	d := newDesk(t, b, at(proxy.Addr))
	proxy.Set(testkit.Throttling(throttle))
	began := time.Now()
	d.write(1)
	testkit.Must(t, d.Commit())
	testkit.Must(t, d.Begin([]kafka.Partition{d.partition}))
	if time.Since(began) < throttle || d.client.Throttled() != throttle {
		t.Errorf("it began again after %s, and counts %s", time.Since(began), d.client.Throttled())
	}
}

func TestRoomGrowsWithWhatGetsThrough(t *testing.T) {
	t.Parallel()
	b, _ := testkit.FakeBroker(t)
	d := newDesk(t, b, at(b.Addr))
	for transactions := 0; d.Room() < 4*leastBytes; transactions++ {
		if transactions == 100 {
			t.Fatalf("the room is still %d", d.Room())
		}
		d.write(d.Room())
		testkit.Must(t, d.Commit())
	}
	d.identity.pace.at = time.Now().Add(-time.Minute)
	if d.Room() != leastBytes {
		t.Errorf("after a quiet minute the room is %d", d.Room())
	}
}
