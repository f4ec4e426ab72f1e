package test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

// export returns a snapshot of the job, and how many records it holds in transit.
func (j *job) export() (file string, inTransit int) {
	j.t.Helper()
	file = filepath.Join(j.t.TempDir(), "snapshot")
	p := testkit.Run(j.t, "balancer", "export", file, "--bootstrap-server", j.Addr, "--group", j.group)
	p.WantExit(0, "in transit")
	inTransit, _ = strconv.Atoi(regexp.MustCompile(`(\d+) in transit`).FindStringSubmatch(p.Stderr())[1])
	return file, inTransit
}

// successor names a job with so many tasks on the same input. Nothing of it exists yet.
func (j *job) successor(tasks int) *job {
	name := testkit.Name(j.t)
	return &job{Broker: j.Broker, t: j.t, in: j.in, out: name + "-out", group: name, partitions: tasks}
}

func (j *job) importing(flags ...string) *testkit.Process {
	j.t.Helper()
	return testkit.Start(j.t, "balancer", slices.Concat([]string{"import", "--partitions", strconv.Itoa(j.partitions)}, j.topicFlags(), flags)...)
}

func (j *job) wantNothingMade() {
	j.t.Helper()
	topics, err := j.Admin.ListTopics(j.Context())
	testkit.Must(j.t, err)
	for _, name := range topics.Names() {
		if strings.HasPrefix(name, j.group) && name != j.in {
			j.t.Fatalf("the topic %s was made", name)
		}
	}
}

// wantSameTable waits until the instance's job has the results of the other, which has settled.
func (i *instance) wantSameTable(other *job) {
	i.job.t.Helper()
	want := other.Table(other.out)
	i.Eventually(func() error {
		if got := i.job.Table(i.job.out); !maps.Equal(got, want) || len(got) == 0 {
			return fmt.Errorf("the table is %q, want %q", got, want)
		}
		return i.job.CaughtUp(i.job.group, i.job.in)
	})
}

func (i *instance) answer(path string) (body string) {
	i.job.t.Helper()
	i.Eventually(func() (err error) {
		var status int
		if status, body, err = i.get(path); err == nil && status != 200 {
			return fmt.Errorf("GET %s: %d %s", path, status, body)
		}
		return err
	})
	return body
}

// strand leaves half of the job's tasks without an instance, so that what is sent to them stays in transit. The second instance is the stopped one.
func (j *job) strand(flags ...string) (running, stopped *instance) {
	j.t.Helper()
	flags = append(flags, "--session-timeout", "5m")
	running, stopped = j.start(flags...), j.start(flags...)
	for _, i := range []*instance{running, stopped} {
		i.awaitMetric(equal(j.partitions/2), "balancer_tasks", `state="running"`)
	}
	j.sendRound()
	running.Eventually(func() error { return j.CaughtUp(j.group, j.in) })
	stopped.Stop()
	return running, stopped
}

func (i *instance) exportInTransit() (file string) {
	i.job.t.Helper()
	i.Eventually(func() error {
		var inTransit int
		if file, inTransit = i.job.export(); inTransit == 0 {
			return fmt.Errorf("%s has nothing in transit", file)
		}
		return nil
	})
	return file
}

func TestAJobWithOtherTasksAgreesWithTheExportedOne(t *testing.T) {
	t.Parallel()
	flags := []string{"--history", "all", "--window", "1h", "--session-gap", "10m"}
	old := newJob(t)
	a, b := old.strand(flags...)
	stop := old.load()
	stranded := a.exportInTransit()
	b.start().awaitWork()
	underLoad, _ := old.export()
	stop()
	a.wantExact()

	for file, tasks := range map[string]int{stranded: 7, underLoad: 3} {
		j := old.successor(tasks)
		j.importing(file).WantExit(0, fmt.Sprintf("a balance job of %d tasks, with 12 rows", tasks))
		j.verify().wantVerified()
		old.verify("--since", file).wantVerified()
		c := j.start(flags...)
		c.wantSameTable(old)
		j.updates() // each account is at its home
		for _, path := range []string{"/windows", "/sessions", "?at=2021-04-14T12:00:00Z"} {
			path = accountPath("account-5") + path
			withoutPlace := regexp.MustCompile(`"(partition|task|instance|as_of|offset|age_ms)":[^,}]*`)
			if got, want := withoutPlace.ReplaceAllString(c.answer(path), ""), withoutPlace.ReplaceAllString(a.answer(path), ""); got != want {
				t.Errorf("%s answers %s, want %s", path, got, want)
			}
		}
		old.sendRound() // it repeats an id from before the snapshot
		a.wantExact()
		c.wipe().start().wantSameTable(old)
		j.verify().wantVerified("12 of 12 agree")
		j.importing(file).WantExit(1, "already been imported")
	}
	old.importing(underLoad).WantExit(1, "exists")
}

// copyInput sends the job's input on to another's, as a mirror does, with other offsets and partitions.
func (j *job) copyInput(to *job) {
	j.t.Helper()
	var copies []*kgo.Record
	for _, r := range j.Read(j.in) {
		copies = append(copies, &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: r.Timestamp, Partition: r.Partition % 2})
	}
	for _, r := range copies {
		to.Send(to.in, testkit.To(r.Partition, r))
	}
}

func TestAMoveToAnotherClusterWithAnOverlapIsExact(t *testing.T) {
	t.Parallel()
	old := newJob(t)
	old.Send(old.in, depositWithID("A", 10, "1"), testkit.To(old.awayFromA(), depositWithID("A", 20, "2")))
	old.settle()
	file, _ := old.export()
	old.Send(old.in, depositWithID("A", 15, "3"))

	broker := testkit.NewBroker(t)
	if testkit.OnRealKafka() {
		broker = testkit.PrivateKafka(t, 1).Broker
	}
	j := &job{Broker: broker, t: t, in: old.in, out: old.out, group: old.group, partitions: 3}
	j.CreateTopic(j.in, 2)
	j.Send(j.in, testkit.To(0, deposit("not for this job", 1)), testkit.To(1, deposit("not for this job", 1)))
	old.copyInput(j)

	j.importing(file).WantExit(1, "--start-at")
	j.importing(file, "--start-at", "0:1").WantExit(1, "no offset for")
	j.importing(file, "--start-at", "0:1,1:99").WantExit(1, "can be read from 0")
	j.importing(file, "--start-at", "0:1,1:1,2:0").WantExit(1, "does not have")
	j.importing(file, "--start-at", "yesterday").WantExit(2, "earliest, latest")
	j.wantNothingMade()
	j.importing(file, "--start-at", "0:1,1:1").WantExit(0, "without an id counts twice")
	j.Send(j.in, depositWithID("A", 20, "4"), depositWithID("A", 10, "1"))
	j.settle()
	if got, want := j.Table(j.out), map[string]string{"A": balanceJSON(4, 65)}; !maps.Equal(got, want) {
		t.Fatalf("the balances are %q, want %q", got, want)
	}
	j.verify().wantVerified("2 counted, 3 repeated")
}

func TestCopiedTopicsHaltAndNameTheWayOut(t *testing.T) {
	t.Parallel()
	old := newJob(t)
	old.stoppedAt3And60()
	broker, _ := testkit.FakeBroker(t)
	j := &job{Broker: broker, t: t, in: old.in, out: old.out, group: old.group, partitions: old.partitions}
	for topic, policy := range map[string]string{j.in: "delete", j.out: "compact", j.stateTopic(): "compact", j.repartitionTopic(): "delete"} {
		j.CreateTopic(topic, int32(j.partitions), "cleanup.policy="+policy)
		for _, r := range old.Read(topic) {
			j.Send(topic, testkit.To(r.Partition, &kgo.Record{Key: r.Key, Value: r.Value}))
		}
	}
	j.instance().wantHaltOnStart("from another cluster", "balancer export")
}

// Each of these halts says to export the job and import it.
func TestExportIsTheWayOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mishap func(*job)
		flags  []string
	}{
		"the output has grown": {func(j *job) { j.GrowTopic(j.out, 6) }, nil},
		"the input was created again": {func(j *job) {
			j.DeleteTopics(j.in)
			j.CreateTopic(j.in, 2)
		}, []string{"--start-at", "earliest"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := newJob(t)
			a := old.stoppedAt3And60()
			c.mishap(old)
			old.deposit("A", 5)
			a.wantHaltOnStart("balancer export", "balancer import")
			file, _ := old.export()
			j := old.successor(6)
			j.importing(append(c.flags, file)...).WantExit(0)
			j.start().wantBalance("A", 4, 65)
		})
	}
}

func TestABackupIsRestoredUnderTheOldNames(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.stoppedAt3And60()
	file, _ := j.export()
	j.deposit("A", 5)
	a.start().wantBalance("A", 4, 65)
	a.Stop()
	j.deleteBelow(j.in, j.home("A"), 3)
	for range 2 { // the second time, the job is one that was imported
		j.DeleteTopics(j.out, j.stateTopic(), j.repartitionTopic(), j.deadLetterTopic())
		j.emptyGroup()
		a.start().wantHalt()
		j.emptyGroup()
		testkit.Run(t, "balancer", "import", file, "--bootstrap-server", j.Addr).WantExit(0)
		a.start().wantBalance("A", 4, 65)
		a.Stop()
	}
	j.DeleteTopics(j.out, j.stateTopic())
	a.start().wantHalt(j.group+"-import", "balancer import")
}

func TestExportRefusesStateThatMayBeWrong(t *testing.T) {
	t.Parallel()
	for want, mishap := range map[string]func(*job){
		"another writer": func(j *job) {
			j.Send(j.out, testkit.To(j.home("A"), testkit.Record("A", balanceJSON(9, 9))))
		},
		"cleanup.policy=delete": func(j *job) { j.configure(j.out, "cleanup.policy=delete") },
		"created again": func(j *job) {
			j.DeleteTopics(j.repartitionTopic())
			j.CreateTopic(j.repartitionTopic(), int32(j.partitions))
		},
		"no job to export": func(j *job) { j.group += "-mistyped" },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			j, folder := newJob(t), t.TempDir()
			j.stoppedAt3And60()
			mishap(j)
			testkit.Run(t, "balancer", append([]string{"export", filepath.Join(folder, "snapshot")}, j.topicFlags()...)...).WantExit(1, want)
			if left, _ := os.ReadDir(folder); len(left) > 0 {
				t.Errorf("export has left %v", left)
			}
		})
	}
}

func TestABadFileMakesNothing(t *testing.T) {
	t.Parallel()
	old := newJob(t)
	old.stoppedAt3And60()
	file, _ := old.export()
	whole, err := os.ReadFile(file)
	testkit.Must(t, err)
	j, version := old.successor(2), len("bank-balance snapshot\n")
	for want, content := range map[string][]byte{
		"cut off":       whole[:len(whole)-1],
		"damaged":       slices.Concat(whole[:100], []byte{^whole[100]}, whole[101:]),
		"newer release": slices.Concat(whole[:version], []byte{99}, whole[version+1:]),
		"no snapshot":   []byte("name,balance\nA,5\n"),
	} {
		testkit.Must(t, os.WriteFile(file, content, 0o600))
		j.importing(file).WantExit(1, want)
	}
	j.wantNothingMade()
}

func TestAnImportThatIsKilledAtAnyStepCanBeRunAgain(t *testing.T) {
	t.Parallel()
	old := newJob(t)
	a, b := old.strand()
	old.sendRound()
	file := a.exportInTransit()
	b.start().wantExact()

	// Each try is killed after a write that no try before it has got to: a new topic, or one more request than the last.
	j, proxy := old.successor(3), old.Proxy()
	args := []string{"import", file, "--bootstrap-server", proxy.Addr, "--group", j.group, "--output-topic", j.out, "--partitions", "3"}
	for try, allowed := 0, int32(0); ; try++ {
		var writes atomic.Int32
		stuck := make(chan struct{})
		getStuck, limit := sync.OnceFunc(func() { close(stuck) }), allowed
		proxy.Set(func(m testkit.Message) testkit.Verdict {
			if m.Reply && (m.Key == kmsg.CreateTopics || (m.Key == kmsg.Produce || m.Key == kmsg.EndTxn) && writes.Add(1) > limit) {
				getStuck()
				return testkit.Drop
			}
			return testkit.Pass
		})
		p := testkit.Start(t, "balancer", args...)
		testkit.Eventually(t, func() error {
			if p.Running() && !happened(stuck) {
				return fmt.Errorf("the import has made %d writes", writes.Load())
			}
			return nil
		})
		if !happened(stuck) {
			p.WantExit(1, "already been imported") // the last try was killed after its last commit
			break
		}
		p.Kill()
		allowed = writes.Load()
		if try == 0 || allowed == 4 {
			j.start().wantHalt("import", "has not finished")
		}
	}
	j.start().wantSameTable(old)
}

func TestAnOverlapAcrossARemapIsRefused(t *testing.T) {
	t.Parallel()
	old := newJob(t)
	old.Send(old.in, depositWithID("A", 10, "1"))
	old.settle()
	old.settle("--remap", "--map", `id="new-" + json.id`)
	file, _ := old.export()

	j := newJobOn(t, old.Broker, 2)
	old.copyInput(j)
	for _, start := range []string{"earliest", "0:0,1:0", "2020-01-01"} {
		j.importing(file, "--start-at", start).WantExit(1, "--remap")
	}
	j.importing(file, "--start-at", "latest").WantExit(0)
	j.Send(j.in, depositWithID("A", 5, "2"), depositWithID("A", 5, "2"))
	j.settle()
	j.start().wantBalance("A", 2, 15)

	again, _ := j.export()
	j.successor(2).importing(again, "--start-at", "earliest").WantExit(1, "--remap")
}

func TestOtherJobsAreExportedAndImported(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]string{
		"count":  "count --from IN --by value",
		"sum":    "sum --from IN --by key --of int(value)",
		"join":   "join --left IN --right RIGHT --type outer",
		"filter": "filter --from IN --where key!=nil",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := newJob(t)
			right := old.Topic(2)
			flags := strings.Fields(strings.NewReplacer("IN", old.in, "RIGHT", right).Replace(args))
			send := func(from, to int) {
				for n := from; n < to; n++ {
					old.Send(old.in, testkit.Record(fmt.Sprint("key-", n), fmt.Sprint(n%3)))
					old.Send(right, testkit.Record(fmt.Sprint("key-", n/2), fmt.Sprint(n)))
				}
			}
			settle := func(j *job) {
				a := j.startOther(flags...)
				topics := map[string][]string{"filter": {j.in}, "join": {j.in, right, j.repartitionTopic()}}[name]
				if topics == nil {
					topics = []string{j.in, j.repartitionTopic()}
				}
				for _, topic := range topics {
					a.Eventually(func() error { return j.CaughtUp(j.group, topic) })
				}
				a.Stop()
				j.emptyGroup()
			}
			send(0, 10)
			settle(old)
			file, _ := old.export()
			before := old.Table(old.out)
			send(10, 14)
			settle(old)

			j := old.successor(3)
			testkit.Run(t, "balancer", "import", file, "--bootstrap-server", j.Addr, "--group", j.group, "--output-topic", j.out, "--partitions", "3").WantExit(0)
			settle(j)
			want := old.Table(old.out)
			if name == "filter" { // its output is no table, and is not carried over
				maps.DeleteFunc(want, func(key, _ string) bool { return before[key] != "" })
			}
			if got := j.Table(j.out); !maps.Equal(got, want) || len(got) == 0 {
				t.Errorf("the table is %q, want %q", got, want)
			}
		})
	}
}

func TestTransfersAndHoldsSurviveAnImport(t *testing.T) {
	t.Parallel()
	old := newJob(t)
	a, b := old.strand()
	var accounts []string
	for task := range int32(old.partitions) {
		accounts = append(accounts, old.accountAt(task))
	}
	for _, from := range accounts {
		old.Send(old.in, depositWithID(from, 100, "first"), commandOf(from, "hold", `"command":"hold","amount":20`))
		for n, to := range accounts {
			if to != from {
				old.Send(old.in, transfer(from, to, n+1, to), testkit.To(old.home(from), depositWithID(to, 7, "stray of "+from)))
			}
		}
	}
	file := a.exportInTransit()
	for _, account := range accounts {
		old.Send(old.in, commandOf(account, "capture", `"command":"capture","of":"hold","amount":5`))
	}
	b.start()
	wantBalances := func(i *instance) {
		for n, account := range accounts {
			i.awaitServed(account, 11, 100+21-5-(10-n-1)+3*(n+1))
		}
	}
	wantBalances(a)
	old.verify("--since", file).wantVerified()

	for _, flags := range [][]string{{file}, {file, "--start-at", "earliest"}} {
		j := old.successor(3)
		j.importing(flags...).WantExit(0)
		j.verify().wantVerified()
		j.settle()
		j.verify().wantVerified()
		j.emptyGroup()
		wantBalances(j.start())
	}
}

func TestVerifySinceASnapshotNeedsNoEarlierInput(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, depositWithID("A", 10, "1"), deposit("A", 20), testkit.Record("A", "no JSON"))
	j.settle()
	file, _ := j.export()
	j.deleteBelow(j.in, j.home("A"), 3)
	j.Send(j.in, depositWithID("A", 10, "1"), depositWithID("A", 11, "1"), deposit("A", 5))
	j.emptyGroup()
	j.settle()
	j.verify().wantIncomplete("which Kafka has deleted")
	j.verify("--since", file).wantVerified("1 counted, 1 repeated, 1 dead")

	other := j.successor(2)
	other.importing(file).WantExit(0)
	later, _ := j.export()
	other.verify("--since", later).wantError("neither a snapshot of the job")
	other.DeleteTopics(other.group + "-import")
	other.verify().wantIncomplete("--since")
	other.verify("--since", file).wantVerified()

	publishing("A", balanceJSON(3, 36))(j)
	j.verify("--since", file).wantDifferences(`account "A"`)
}

func TestAJobStartsFromOpeningBalances(t *testing.T) {
	t.Parallel()
	j, file := newJob(t), filepath.Join(t.TempDir(), "opening.csv")
	j.deposit("A", 999) // the opening balance has it
	flags := []string{"--opening", file, "--as-of", "2020-01-01", "--start-at", "latest"}
	testkit.Must(t, os.WriteFile(file, []byte("name;balance\nA;1\nB;2\nA;3\n"), 0o600))
	j.importing(flags...).WantExit(1, `line 4: the account "A"`)
	j.importing(flags[:2]...).WantExit(2, "--start-at")
	j.wantNothingMade()

	testkit.Must(t, os.WriteFile(file, []byte("name;balance;currency\nA;1.000,00;\nB;-2,50;eur\n"), 0o600))
	j.importing(flags...).WantExit(0, "2 opening balances", "knows no ids")
	j.Send(j.in, depositWithID("A", 5, "1"))
	j.settle()
	want := map[string]string{"A": balanceJSON(1, 1005), "B": `{"count":0,"balance":-2.5,"time":"2020-01-01T00:00:00Z","currency":"EUR"}`}
	if got := j.Table(j.out); !maps.Equal(got, want) {
		t.Errorf("the balances are %q, want %q", got, want)
	}
	j.verify().wantVerified("1 counted", "2 of 2 agree")
}
