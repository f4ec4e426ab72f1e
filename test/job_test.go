package test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

const exitHalted = 3

// A job is one balance job with topics and a group of its own. Only its input topic exists at first.
type job struct {
	*testkit.Broker
	t              *testing.T
	in, out, group string
	partitions     int
}

// newJob makes a job of four tasks on the run's broker.
func newJob(t *testing.T) *job {
	t.Helper()
	return newJobOn(t, testkit.NewBroker(t), 4)
}

func newJobOn(t *testing.T, broker *testkit.Broker, partitions int) *job {
	t.Helper()
	testkit.Binary(t, "balancer") // now, so that no load piles up behind the compiler
	name := testkit.Name(t)
	j := &job{Broker: broker, t: t, in: name + "-in", out: name + "-out", group: name, partitions: partitions}
	j.CreateTopic(j.in, int32(partitions))
	return j
}

func (j *job) stateTopic() string       { return j.group + "-state" }
func (j *job) repartitionTopic() string { return j.group + "-repartition" }
func (j *job) deadLetterTopic() string  { return j.group + "-dead-letters" }

func (j *job) home(account string) int32 { return testkit.Home(account, j.partitions) }

// accountAt returns an account whose home is the partition.
func (j *job) accountAt(partition int32) string {
	for n := 0; ; n++ {
		if account := fmt.Sprint("B", n); j.home(account) == partition {
			return account
		}
	}
}

// awayFromA returns a partition that is not the home of account A.
func (j *job) awayFromA() int32 { return (j.home("A") + 1) % int32(j.partitions) }

// topicFlags are the flags that `run` and `verify` share.
func (j *job) topicFlags() []string {
	return []string{"--bootstrap-server", j.Addr, "--input-topic", j.in, "--output-topic", j.out, "--group", j.group}
}

const depositTime = "2021-04-14T12:00:00Z"

func deposit(account string, amount int) *kgo.Record {
	return testkit.Record(account, fmt.Sprintf(`{"name":%q,"amount":%d,"time":%q}`, account, amount, depositTime))
}

func depositWithID(account string, amount int, id string) *kgo.Record {
	return testkit.Record(account, fmt.Sprintf(`{"name":%q,"amount":%d,"time":%q,"id":%q}`, account, amount, depositTime, id))
}

// balanceJSON is the output value that follows deposits.
func balanceJSON(count, sum int) string {
	return fmt.Sprintf(`{"count":%d,"balance":%d,"time":%q}`, count, sum, depositTime)
}

func (j *job) deposit(account string, amounts ...int) {
	j.t.Helper()
	for _, amount := range amounts {
		j.Send(j.in, deposit(account, amount))
	}
}

// depositToMany sends 1 to each of n accounts.
func (j *job) depositToMany(n int, prefix string) {
	j.t.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = deposit(fmt.Sprint(prefix, i), 1)
	}
	j.Send(j.in, records...)
}

// emptyGroup removes the group's members, which would otherwise linger for a session after they stop.
func (j *job) emptyGroup() {
	j.t.Helper()
	testkit.Eventually(j.t, func() error {
		members, err := j.members()
		if err != nil || len(members) == 0 {
			return err
		}
		_, err = j.Admin.LeaveGroup(j.Context(), kadm.LeaveGroup(j.group).InstanceIDs(*members[0].InstanceID))
		return errors.Join(errors.New("the group still has members"), err)
	})
}

func (j *job) members() ([]kadm.DescribedGroupMember, error) {
	groups, err := j.Admin.DescribeGroups(j.Context(), j.group)
	return groups[j.group].Members, errors.Join(err, groups.Error())
}

// setOffsets overwrites the offsets on the input of a group without members.
func (j *job) setOffsets(byPartition map[int32]int64) {
	j.t.Helper()
	var offsets kadm.Offsets
	for partition, offset := range byPartition {
		offsets.AddOffset(j.in, partition, offset, -1)
	}
	testkit.Eventually(j.t, func() error { return j.Admin.CommitAllOffsets(j.Context(), j.group, offsets) })
}

func (j *job) configure(topic string, settings ...string) {
	j.t.Helper()
	var changes []kadm.AlterConfig
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	results, err := j.Admin.AlterTopicConfigs(j.Context(), changes, topic)
	testkit.Must(j.t, err)
	testkit.Must(j.t, results[0].Err)
}

// An instance is a balancer's place: a state folder, an address and flags, with its latest process.
type instance struct {
	*testkit.Process
	job         *job
	dir, listen string
	flags       []string
}

// instance makes a place without starting a process. Its flags win over the job's.
func (j *job) instance(flags ...string) *instance {
	return &instance{job: j, dir: filepath.Join(j.t.TempDir(), "state"), listen: testkit.FreeAddr(j.t), flags: flags}
}

func (j *job) start(flags ...string) *instance {
	j.t.Helper()
	return j.instance(flags...).start()
}

// startBehindProxy starts an instance that reaches Kafka only through the proxy.
func (j *job) startBehindProxy(flags ...string) (*instance, *testkit.Proxy) {
	j.t.Helper()
	proxy := j.Proxy()
	return j.start(append(flags, "--bootstrap-server", proxy.Addr)...), proxy
}

// stoppedAt3And60 returns an instance that has been stopped cleanly with account A at count 3, balance 60.
func (j *job) stoppedAt3And60() *instance {
	j.t.Helper()
	j.deposit("A", 10, 20, 30)
	a := j.start()
	a.wantBalance("A", 3, 60)
	a.Stop()
	return a
}

func (i *instance) args(extra ...string) []string {
	args := []string{"run", "--state-dir", i.dir, "--listen", i.listen}
	own := slices.Concat(i.flags, extra)
	for pair := range slices.Chunk(i.job.topicFlags(), 2) {
		if !slices.Contains(own, pair[0]) {
			args = append(args, pair...)
		}
	}
	return append(args, own...)
}

// start starts a process, with extra flags for this once.
func (i *instance) start(extra ...string) *instance {
	i.job.t.Helper()
	i.Process = testkit.Start(i.job.t, "balancer", i.args(extra...)...)
	return i
}

// wipe kills the process if it runs, and deletes the state folder.
func (i *instance) wipe() *instance {
	i.job.t.Helper()
	i.Kill()
	testkit.Must(i.job.t, os.RemoveAll(i.dir))
	return i
}

// withAndWithoutDisk runs a test twice. It calls maybeWipe where the state folder may get lost.
func withAndWithoutDisk(t *testing.T, test func(t *testing.T, maybeWipe func(*instance))) {
	t.Run("disk kept", func(t *testing.T) {
		t.Parallel()
		test(t, func(*instance) {})
	})
	t.Run("disk lost", func(t *testing.T) {
		t.Parallel()
		test(t, func(i *instance) { i.wipe() })
	})
}

func (i *instance) get(path string) (status int, body string, err error) {
	return testkit.Get("http://" + i.listen + path)
}

func accountPath(account string) string { return "/v1/accounts/" + url.PathEscape(account) }

func (i *instance) wantStatus(path string, want int) {
	i.job.t.Helper()
	i.Eventually(func() error {
		status, body, err := i.get(path)
		if err == nil && status != want {
			return fmt.Errorf("GET %s: %d %s, want %d", path, status, body, want)
		}
		return err
	})
}

func (i *instance) awaitReady() *instance {
	i.job.t.Helper()
	i.wantStatus("/readyz", http.StatusOK)
	return i
}

func (i *instance) metric(name string, labels ...string) float64 {
	i.job.t.Helper()
	value, err := testkit.Metric(i.listen, name, labels...)
	testkit.Must(i.job.t, err)
	return value
}

func (i *instance) awaitMetric(good func(float64) bool, name string, labels ...string) {
	i.job.t.Helper()
	i.Eventually(func() error {
		value, err := testkit.Metric(i.listen, name, labels...)
		if err == nil && !good(value) {
			return fmt.Errorf("%s%v is still %v", name, labels, value)
		}
		return err
	})
}

func equal(n int) func(float64) bool     { return func(value float64) bool { return value == float64(n) } }
func above(n float64) func(float64) bool { return func(value float64) bool { return value > n } }

// awaitWork waits until the process has committed more records than it has so far.
func (i *instance) awaitWork() {
	i.job.t.Helper()
	const name, label = "balancer_records_total", `outcome="counted"`
	i.awaitMetric(above(0), name, label)
	i.awaitMetric(above(i.metric(name, label)), name, label)
}

// await waits for an event, and fails at once if the process exits without it.
func (i *instance) await(event <-chan struct{}, what string) {
	i.job.t.Helper()
	i.Eventually(func() error {
		if !happened(event) {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
}

func happened(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

var causeAndRemedy = regexp.MustCompile(`halted: .+\. .+`)

// wantHalt waits for the process to halt, with a cause and a remedy that hold the texts.
func (i *instance) wantHalt(texts ...string) {
	i.job.t.Helper()
	i.WantExit(exitHalted)
	message := causeAndRemedy.FindString(i.Stderr())
	for _, text := range append(texts, "halted") {
		if !strings.Contains(message, text) {
			i.job.t.Fatalf("the cause and remedy %q lack %q", message, text)
		}
	}
}

// wantHaltOnStart starts a process, which must halt without committing a balance.
func (i *instance) wantHaltOnStart(texts ...string) {
	i.job.t.Helper()
	before := len(i.job.Read(i.job.out))
	i.start().wantHalt(texts...)
	if after := len(i.job.Read(i.job.out)); after != before {
		i.job.t.Fatalf("the output went from %d records to %d before the halt", before, after)
	}
}
