// Package peer holds the Kafka Streams peer, and the tests that compare the balancer's results with its.
package peer

import (
	"maps"
	"os"
	"os/exec"
	"testing"

	"bankbalance/bench/internal/rig"
	"bankbalance/internal/testkit"
	"bankbalance/internal/testkit/book"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestJoinEndsWithKafkaStreamsTable(t *testing.T) {
	testkit.NeedRealKafka(t)
	if output, err := exec.Command(testkit.Path("bench/peer/run.sh"), "build").CombinedOutput(); err != nil {
		t.Fatalf("building the peer: %v\n%s", err, output)
	}
	for _, kind := range []book.JoinType{book.Inner, book.Left, book.Outer} {
		t.Run(string(kind), func(t *testing.T) {
			broker, job := testkit.RealBroker(t), rig.Job{Command: rig.Join, Join: kind}
			feed := loadTables(t, broker, job)
			ours := finalTable(t, broker, feed, job, func(run *rig.Run, i rig.Instance) *exec.Cmd {
				return testkit.Command(t, "balancer", run.BalancerArgs(i)...)
			})
			theirs := finalTable(t, broker, feed, job, func(run *rig.Run, i rig.Instance) *exec.Cmd {
				command := exec.Command(testkit.Path("bench/peer/run.sh"))
				command.Env = append(os.Environ(), run.PeerEnv("join", i)...)
				return command
			})
			if len(theirs) == 0 || len(theirs) == keys {
				t.Errorf("%d of %d keys have a row, so the input shows too little", len(theirs), keys)
			}
			if !maps.Equal(ours, theirs) {
				t.Errorf("the tables differ:\nbalancer      %v\nKafka Streams %v", ours, theirs)
			}
		})
	}
}

const keys = 300

// loadTables sends seeded changes to both sides. One in four becomes a delete, whether or not there is a value.
func loadTables(t *testing.T, broker *testkit.Broker, job rig.Job) *rig.Feed {
	cluster, err := rig.Connect(broker.Addr)
	testkit.Must(t, err)
	t.Cleanup(cluster.Close)
	ctx := broker.Context()
	feed, err := cluster.NewFeed(ctx, job, book.Shape{Topic: rig.Name("input"), Seed: 1, Keys: keys, Partitions: 3})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, feed.Close(ctx)) })
	for i := range 10 * keys {
		record := feed.Book.Next()
		if i%4 == 0 {
			record.Value = nil
		}
		feed.Send(ctx, record)
	}
	testkit.Must(t, feed.Flush(ctx))
	return feed
}

func finalTable(t *testing.T, broker *testkit.Broker, feed *rig.Feed, job rig.Job, command func(*rig.Run, rig.Instance) *exec.Cmd) map[string]string {
	ctx := broker.Context()
	run, err := feed.NewRun(ctx, job)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, run.Close(ctx)) })
	process := testkit.StartCommand(t, command(run, rig.Instance{Brokers: broker.Addr, StateDir: t.TempDir(), Listen: testkit.FreeAddr(t)}))
	defer process.Kill()
	// Both sides lie on their keys' home partitions, so the rows are committed with the offsets.
	testkit.Must(t, run.CatchUp(broker.Context()))
	return broker.Table(run.Output)
}
