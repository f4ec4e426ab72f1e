package test

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

var lastAmount atomic.Int64

// round returns records for accounts on every task: plain, with a new id, with an id that every round
// repeats, and on a partition that may not be their home. Amounts differ, so an update shows its record.
func (j *job) round() []*kgo.Record {
	next := func() int { return int(lastAmount.Add(1)) }
	var records []*kgo.Record
	for n := range 12 {
		account, amount := fmt.Sprint("account-", n), next()
		records = append(records,
			deposit(account, next()),
			depositWithID(account, amount, strconv.Itoa(amount)),
			depositWithID(account, -1, "repeated"),
			testkit.To(int32(n%j.partitions), deposit(account, next())))
	}
	for _, record := range records {
		record.Topic = j.in
	}
	return records
}

func (j *job) sendRound() {
	j.t.Helper()
	j.Send(j.in, j.round()...)
}

// load sends rounds until stop is called or the test ends.
func (j *job) load() (stop func()) {
	client := j.Client(kgo.MetadataMaxAge(500 * time.Millisecond))
	ctx, cancel := context.WithCancel(j.t.Context())
	var sender sync.WaitGroup
	sender.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if err := client.ProduceSync(j.Context(), j.round()...).FirstErr(); err != nil {
				j.t.Errorf("sending load: %v", err)
				return
			}
		}
	})
	j.t.Cleanup(sender.Wait)
	return func() {
		cancel()
		sender.Wait()
	}
}

// startProducer starts `producer generate` on the job's input.
func (j *job) startProducer(flags ...string) *testkit.Process {
	j.t.Helper()
	return testkit.Start(j.t, "producer", append([]string{"generate", "--bootstrap-server", j.Addr, "--topic", j.in}, flags...)...)
}

// stopProducer stops the producer, and checks that the input holds just the records that it reports.
func (j *job) stopProducer(producer *testkit.Process) {
	j.t.Helper()
	producer.Stop()
	want := len(j.Read(j.in))
	if !regexp.MustCompile(fmt.Sprintf(`\b%d records acknowledged`, want)).MatchString(producer.Stderr()) {
		j.t.Fatalf("the input has %d records, but the producer says: %s", want, producer.Stderr())
	}
}
