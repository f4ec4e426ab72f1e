package write

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/kafka"
	"bankbalance/internal/testkit"
)

func TestANewWriterEndsTheLastTransactionAgain(t *testing.T) {
	for name, c := range map[string]struct {
		commit, cutOff bool
		want           []bool // what each EndTxn that the broker carries out asks for
	}{
		"left open": {want: []bool{false}},
		"committed": {commit: true, want: []bool{true, true}},
		"unclear":   {commit: true, cutOff: true, want: []bool{true, true}},
	} {
		t.Run(name, func(t *testing.T) {
			broker, cluster := testkit.FakeBroker(t)
			client, topic := kafka.Connect(t.Context(), kafka.Config{Brokers: []string{broker.Addr}}), kafka.Topic{Name: broker.Topic(1)}
			asked, cutOff := make(chan bool, 10), c.cutOff
			cluster.ControlKey(int16(kmsg.EndTxn), func(req kmsg.Request) (kmsg.Response, error, bool) {
				if cluster.KeepControl(); cutOff {
					cutOff = false
					return nil, io.EOF, true
				}
				asked <- req.(*kmsg.EndTxnRequest).Commit
				return nil, nil, false
			})
			identity := &Identity{TransactionalID: "id", Group: "group", Timeout: time.Minute}
			spent, err := identity.NewWriter(client)
			testkit.Must(t, err)
			box := NewOutbox(topic.Partition(0), kafka.Settings{MaxBatchBytes: 1000})
			box.Add(&kafka.Record{Value: []byte("v")})
			testkit.Must(t, spent.Send([]*Outbox{box}))
			if c.commit && (spent.Commit() != nil) != c.cutOff {
				t.Fatal("the commit did not go as arranged")
			}
			if c.cutOff && spent.Commit() == nil {
				t.Fatal("a writer went on after an error")
			}
			_, err = identity.NewWriter(client)
			testkit.Must(t, err)

			var got []bool
			for len(asked) > 0 {
				got = append(got, <-asked)
			}
			const recordAndTwoMarkers = 3
			if end := broker.Ends(topic.Name)[0]; !slices.Equal(got, c.want) || end != recordAndTwoMarkers {
				t.Errorf("the transactions ended as %v, want %v; the partition ends at %d", got, c.want, end)
			}
		})
	}
}
