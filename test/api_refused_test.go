package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

func TestDeadLettersArePagedNewestFirst(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	c := j.start().awaitReady().caller()
	c.wantBody("/v1/dead-letters", `{"topic":"`+j.deadLetterTopic()+`","records":[],"next":null}`)

	var want []string
	for n := range 9 { // one commit each
		j.Send(j.in, testkit.Record(fmt.Sprint("k", n), fmt.Sprint("bad ", n)))
		j.Await(j.deadLetterTopic(), n+1)
		want = slices.Insert(want, 0, fmt.Sprint("bad ", n))
	}
	aborted := make([]*kgo.Record, 300)
	for i := range aborted {
		aborted[i] = testkit.Record(fmt.Sprint(i), "aborted")
	}
	j.Begin(j.deadLetterTopic(), aborted...).Abort()
	j.Send(j.in, testkit.Record("b\xffd", strings.Repeat("x", 5000)))
	j.Await(j.deadLetterTopic(), 10)
	want = slices.Insert(want, 0, strings.Repeat("x", 4096))

	newest := c.await("/v1/dead-letters", func(a answer) bool { return len(a.Records) == len(want) }).Records[0]
	if newest.Key != `b\xffd` || !newest.Truncated {
		t.Errorf("the newest is %.80v", newest)
	}
	for _, limit := range []int{1, 4, 10} {
		var got []string
		for path := fmt.Sprint("/v1/dead-letters?limit=", limit); path != ""; {
			page := c.settled(path)
			for _, record := range page.Records {
				got = append(got, record.Value)
			}
			path = page.Next
		}
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d list %.20q, want %.20q", limit, got, want)
		}
	}
}

func TestDeadLettersAreServedDecoded(t *testing.T) {
	t.Parallel()
	j, registry := newJob(t), testkit.NewRegistry(t)
	id := registry.Add(testkit.Schema{Type: "AVRO", Text: `{"type":"record","name":"P","fields":[{"name":"amount","type":"string"}]}`})
	c := j.start("--schema-registry", registry.URL).awaitReady().caller()
	j.Send(j.in, testkit.Record("A", testkit.Frame(id, testkit.Avro("ten"))))
	c.await("/v1/dead-letters", func(a answer) bool {
		return slices.Equal(a.Records, []refusedAnswer{{Reason: "bad_amount", Key: "A", Value: `{"amount":"ten"}`}})
	})
}
