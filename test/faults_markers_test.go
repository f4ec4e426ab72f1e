package test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

// A broker that loses a commit's markers lets the next epoch abort what it has acknowledged.
// The store is then ahead of Kafka, and going on from it would leave an update out for good.
func TestACommitThatKafkaTakesBackIsDoneAgain(t *testing.T) {
	t.Parallel()
	broker, cluster := testkit.FakeBroker(t)
	j := newJobOn(t, broker, 1)
	j.deposit("A", 10)
	a := j.start()
	a.wantBalance("A", 1, 10)

	cluster.ControlKey(int16(kmsg.EndTxn), func(req kmsg.Request) (kmsg.Response, error, bool) { return req.ResponseKind(), nil, true })
	j.deposit("A", 20)
	a.awaitMetric(equal(2), "balancer_records_total", `outcome="counted"`)
	a.Stop()

	a.start().AwaitOutput("Kafka has aborted its last commit")
	j.deposit("A", 30)
	a.wantBalance("A", 3, 60)
}
