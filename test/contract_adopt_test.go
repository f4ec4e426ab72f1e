package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

func TestAdoptFromKafkaStreamsStoppedUnderLoad(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"stopped": syscall.SIGTERM, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJobOn(t, testkit.RealBroker(t), 4)
			j.CreateTopic(j.out, 4, "cleanup.policy=compact")
			command := exec.Command(testkit.Path("bench/peer/run.sh"), "num.stream.threads=1")
			command.Env = append(os.Environ(), "BROKERS="+j.Addr, "IN="+j.in, "OUT="+j.out, "GROUP="+j.group, "STATE="+t.TempDir(),
				"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1")
			peer := testkit.StartCommand(t, command)
			producer := j.startProducer("--accounts", "50", "--rate", "200")
			peer.Eventually(func() error {
				if accounts := len(j.Table(j.out)); accounts < 50 {
					return fmt.Errorf("the peer has written %d accounts", accounts)
				}
				return nil
			})

			a := j.start("--adopt")
			a.AwaitOutput("waiting for another application's members")
			a.Stop()

			peer.Signal(signal)
			peer.Wait()
			a.start().awaitWork()
			j.stopProducer(producer)
			a.wantExact()

			a.flags = nil
			j.deposit("naver", 1)
			a.wipe().start().wantExact()
		})
	}
}

// leftByAnotherApplication makes a job whose output and offsets say that A's three records are counted.
func leftByAnotherApplication(t *testing.T) *job {
	t.Helper()
	j := newJob(t)
	j.CreateTopic(j.out, int32(j.partitions), "cleanup.policy=compact")
	j.deposit("A", 10, 20, 30)
	j.Begin(j.out, testkit.Record("A", balanceJSON(1, 10)), testkit.Record("A", balanceJSON(2, 30)), testkit.Record("A", balanceJSON(3, 60))).Commit()
	j.setOffsets(map[int32]int64{j.home("A"): 3})
	return j
}

func TestAdoptTakesOutputAndOffsetsAsTheyStand(t *testing.T) {
	t.Parallel()
	j := leftByAnotherApplication(t)
	j.Begin(j.out, testkit.Record("A", balanceJSON(4, 999))).Abort()
	j.deposit("A", 40)
	j.sendRound() // partitions with neither balances nor an offset start at 0
	a := j.instance()
	a.wantHaltOnStart("--adopt")

	a.start("--adopt").wantExactAfterRebuild()

	// Once it has taken over, the flag adopts nothing more.
	a.Stop()
	want := j.Table(j.out)["A"]
	j.Send(j.out, testkit.Record("A", balanceJSON(4, 999)))
	a.start("--adopt").Eventually(func() error {
		if got := j.Table(j.out)["A"]; got != want {
			return fmt.Errorf("A is %s, want %s again", got, want)
		}
		return nil
	})
}

func TestAdoptHaltsOnAnOutputThatHasLostRecords(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 1)
	j.CreateTopic(j.out, 1, "cleanup.policy=delete")
	j.deposit("quiet", 1000)
	j.deposit("busy", 1)
	j.Send(j.out, testkit.Record("quiet", balanceJSON(1, 1000)), testkit.Record("busy", balanceJSON(1, 1)))
	j.setOffsets(map[int32]int64{0: 2})
	j.deleteBelow(j.out, 0, 1)
	altered, err := j.Admin.AlterTopicConfigs(j.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, j.out)
	testkit.Must(t, err)
	testkit.Must(t, altered[0].Err)
	testkit.Eventually(t, func() error {
		described, err := j.Admin.DescribeTopicConfigs(j.Context(), j.out)
		if err == nil && !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.MaybeValue() == "compact" }) {
			err = errors.New("the topic is not compacted yet")
		}
		return err
	})

	gap := j.out + ":0:0-0"
	a := j.instance()
	a.start("--adopt").wantHalt("cannot adopt", "--accept-lost-input "+gap)
	j.deposit("busy", 2)
	a.start("--adopt", "--accept-lost-input", gap).wantBalance("busy", 2, 3)
}

func TestAdoptRefuses(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(j *job, other int32) (cause string){
		"a live member": func(j *job, _ int32) string {
			j.Client(kgo.ConsumerGroup(j.group), kgo.ConsumeTopics(j.in), kgo.DisableAutoCommit())
			testkit.Eventually(j.t, func() error {
				if members, err := j.members(); len(members) == 0 {
					return fmt.Errorf("nobody has joined: %w", err)
				}
				return nil
			})
			return "members"
		},
		"balances without an offset": func(j *job, other int32) string {
			j.Send(j.out, testkit.Record(j.accountAt(other), balanceJSON(1, 1)))
			return "offset"
		},
		"an offset without balances": func(j *job, other int32) string {
			j.deposit(j.accountAt(other), 1)
			j.setOffsets(map[int32]int64{other: 1})
			return "offset"
		},
		"a balance outside its home": func(j *job, other int32) string {
			j.Send(j.out, testkit.To(j.home("A"), testkit.Record(j.accountAt(other), balanceJSON(1, 1))))
			return "partition"
		},
		"a value that is no balance": func(j *job, _ int32) string {
			j.Send(j.out, testkit.Record("A", "sixty"))
			return j.out
		},
		"an offset past the end of the input": func(j *job, _ int32) string {
			j.setOffsets(map[int32]int64{j.home("A"): 100})
			return j.in
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := leftByAnotherApplication(t)
			cause := spoil(j, j.awayFromA())
			j.deposit("A", 40)

			j.instance("--adopt").wantHaltOnStart(cause)
			if written := j.Read(j.stateTopic()); len(written) > 0 {
				t.Errorf("the refusal left %d records in the state topic", len(written))
			}
		})
	}
}
