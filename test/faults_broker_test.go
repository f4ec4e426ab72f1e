package test

import (
	"fmt"
	"testing"

	"bankbalance/internal/testkit"
)

// quickFailover shortens the nine seconds for which Kafka misses a killed broker.
var quickFailover = []string{"broker.session.timeout.ms=4000", "broker.heartbeat.interval.ms=500"}

func TestBrokerRestartsUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := testkit.RestartableKafka(t, quickFailover...)
	j := newJobOn(t, cluster.Broker, 4)
	producer := j.startProducer("--accounts", "20", "--rate", "200")
	a := j.start()
	a.awaitWork()

	cluster.Restart(1)
	a.awaitWork()
	cluster.Kill(1)
	cluster.Restart(1)
	a.awaitWork()

	j.stopProducer(producer)
	a.wantExactAfterRebuild()
}

// Killing each node in turn takes every partition's leader, both coordinators and the controller.
func TestThreeBrokersLoseEachNodeInTurn(t *testing.T) {
	t.Parallel()
	cluster := testkit.PrivateKafka(t, 3, quickFailover...)
	j := newJobOn(t, cluster.Broker, 3)
	producer := j.startProducer("--accounts", "20", "--rate", "100")
	a := j.start()
	a.awaitWork()

	for node := int32(1); node <= 3; node++ {
		j.awaitReplicasInSync(3)
		cluster.Kill(node)
		j.awaitReplicasInSync(2)
		a.awaitWork()
		if node < 3 {
			cluster.Restart(node)
		}
	}

	j.stopProducer(producer)
	a.wantExactAfterRebuild()
}

func (j *job) awaitReplicasInSync(want int) {
	j.t.Helper()
	testkit.Eventually(j.t, func() error {
		topics, err := j.Admin.ListTopicsWithInternal(j.Context())
		for _, topic := range topics {
			for _, p := range topic.Partitions {
				if len(p.Replicas) != 3 || len(p.ISR) != want {
					return fmt.Errorf("%s:%d has replicas %v with %v in sync, want %d of 3", p.Topic, p.Partition, p.Replicas, p.ISR, want)
				}
			}
		}
		return err
	})
}
