package simulator

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (i *incident) failStoredWrite() bool {
	m := i.catch(step{kmsg.Produce, false})
	if m == nil {
		return false
	}
	failure := i.cluster.fake.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Produce}, Nodes: []int32{m.node}, Err: pick(i.random, kerr.RequestTimedOut, kerr.NotEnoughReplicasAfterAppend),
	})
	defer failure.Remove()
	m.fate <- delivered
	synctest.Wait()
	return failure.Hits() > 0
}

// slowMarkers kills the victim once a commit is decided, so that its next process restores while markers are missing.
func (i *incident) slowMarkers() bool {
	m := i.catch(step{kmsg.EndTxn, false})
	if m == nil {
		return false
	}
	i.cluster.coordinator.slowDownMarkers(time.Second + upTo(i.random, 3*time.Second))
	m.fate <- delivered
	synctest.Wait()
	if i.random.IntN(4) != 0 {
		i.kill(i.victim)
		i.start(i.victim, nil)
	}
	return true
}

func (i *incident) moveLeaders() bool { return i.atSomeStep(i.cluster.fake.ShufflePartitionLeaders) }

func (i *incident) moveCoordinators() bool { return i.atSomeStep(i.cluster.coordinator.move) }

func (i *incident) atSomeStep(happen func()) bool {
	m := i.catchAny(i.eitherWay())
	happen()
	if m != nil {
		m.fate <- delivered
	}
	return true
}

func (i *incident) compact() bool {
	clean := func() {
		i.readResults() // while every update is still there
		i.cluster.compact(output, stateTopic)
	}
	for range 20 {
		if i.cluster.coordinator.whileNoneIsOpen(clean) {
			return true
		}
		time.Sleep(50 * time.Millisecond)
	}
	return false
}

func (i *incident) abortInput() bool {
	decoys := []*kgo.Record{i.work.book.Decoy(), i.work.book.Decoy(), i.work.book.Decoy()}
	i.sendUncommitted(decoys, time.Millisecond+upTo(i.random, 4*time.Second))
	return true
}

// blockResults opens a transaction on one of the job's own topics, so that the next commits lie above
// its stable end. Then the victim has to restore them. The transaction is aborted in the end.
func (i *incident) blockResults() bool {
	if !i.started { // a first start would rightly refuse an output that is being written to
		i.settle()
	}
	topic := pick(i.random, output, stateTopic)
	var records []*kgo.Record
	for _, p := range i.cluster.fake.PartitionInfos(topic) {
		records = append(records, &kgo.Record{Topic: topic, Partition: p.Partition, Key: []byte("stranger"), Value: []byte("aborted")})
	}
	i.sendUncommitted(records, 4*time.Second)
	i.underLoad(time.Second, nil)
	i.kill(i.victim)
	i.start(i.victim, nil)
	return true
}

// writeFromOutside overwrites or deletes a row, and wants the job to publish the true one again.
// The book knows of neither record, so they are kept from it.
func (i *incident) writeFromOutside() bool {
	if i.work.rows == nil {
		return false
	}
	i.settle()
	known := len(i.updates.records)
	row := i.updates.records[known-1]
	forged := &kgo.Record{Topic: output, Partition: row.Partition, Key: row.Key, Value: pick(i.random, nil, i.updates.records[0].Value)}
	i.must(i.cluster.send(plainProducer, []*kgo.Record{forged}))
	for began := time.Now(); len(i.updates.records) < known+2; i.readResults() {
		if time.Since(began) > patience {
			i.t.Fatalf("the row of %s has not been mended after %s", row.Key, patience)
		}
		i.wantAllRunning()
		time.Sleep(250 * time.Millisecond)
	}
	if mended := i.updates.records[known+1]; !bytes.Equal(mended.Key, row.Key) || !bytes.Equal(mended.Value, row.Value) {
		i.t.Fatalf("the row %s: %s was mended as %s: %s", row.Key, row.Value, mended.Key, mended.Value)
	}
	i.updates.records = slices.Delete(i.updates.records, known, known+2)
	return true
}

// expireTombstones cuts the victim off while others delete state, and until the cleaner has removed the tombstones.
func (i *incident) expireTombstones() bool {
	const life = 6 * time.Second
	if !i.started {
		i.settle()
	}
	answer := i.cluster.askFake(0, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: stateTopic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "delete.retention.ms", Value: new(fmt.Sprint(life.Milliseconds()))}},
	}}})
	i.must(kerr.ErrorForCode(answer.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode))
	time.Sleep(11 * time.Second) // for the instances to see the setting
	i.network().freeze(2 * life)
	i.underLoad(life*11/6, nil)
	return i.compact()
}

func (i *incident) throttle() bool {
	millis := pick[int32](i.random, 100, 1000, 4000)
	i.network().distortReplies(5*time.Second, func(reply kmsg.Response) {
		if written, ok := reply.(*kmsg.ProduceResponse); ok {
			written.ThrottleMillis = millis
		}
	})
	return true
}

// corruptFetches flips a bit in what the victim fetches from one partition of each topic, for a while.
func (i *incident) corruptFetches() bool {
	partition := i.random.Int32N(i.options.Partitions)
	i.network().distortReplies(upTo(i.random, 5*time.Second), func(reply kmsg.Response) {
		eachFetched(reply, func(at place, p *kmsg.FetchResponseTopicPartition) {
			if at.partition == partition && len(p.RecordBatches) > 0 {
				p.RecordBatches[len(p.RecordBatches)-2] ^= 1
			}
		})
	})
	return true
}

func eachFetched(reply kmsg.Response, visit func(place, *kmsg.FetchResponseTopicPartition)) {
	if fetched, ok := reply.(*kmsg.FetchResponse); ok {
		for _, topic := range fetched.Topics {
			for i := range topic.Partitions {
				visit(place{topic.Topic, topic.Partitions[i].Partition}, &topic.Partitions[i])
			}
		}
	}
}

// restoreFromDeposedLeader restarts the victim without its disk. For a while it then hears from
// a broker that does not know that it has been replaced, and so has only the start of each changelog.
func (i *incident) restoreFromDeposedLeader() bool {
	i.settle()
	ends := i.changelogEnds()
	i.send(keys)
	i.settle()
	i.kill(i.victim)
	i.victim.folder = i.newFolder()
	i.start(i.victim, nil)
	i.network().distortReplies(time.Second, func(reply kmsg.Response) { endLogsAt(ends, reply) })
	i.underLoad(time.Second, nil)
	return true
}

func (s *simulation) changelogEnds() map[place]int64 {
	ends := map[place]int64{}
	for _, topic := range []string{output, stateTopic} {
		for _, p := range s.cluster.fake.PartitionInfos(topic) {
			ends[place{topic, p.Partition}] = p.HighWatermark
		}
	}
	return ends
}

// endLogsAt takes from a reply all that lies past the ends.
func endLogsAt(ends map[place]int64, reply kmsg.Response) {
	if listed, ok := reply.(*kmsg.ListOffsetsResponse); ok {
		for _, topic := range listed.Topics {
			for i, p := range topic.Partitions {
				if end, known := ends[place{topic.Topic, p.Partition}]; known {
					topic.Partitions[i].Offset = min(p.Offset, end)
				}
			}
		}
	}
	eachFetched(reply, func(at place, p *kmsg.FetchResponseTopicPartition) {
		const lengthAt, lengthEnd = 8, 12 // in a batch, which begins with its offset
		end, known := ends[at]
		if !known {
			return
		}
		rest := p.RecordBatches
		for len(rest) > 0 && int64(binary.BigEndian.Uint64(rest)) < end {
			rest = rest[lengthEnd+binary.BigEndian.Uint32(rest[lengthAt:]):]
		}
		p.RecordBatches = p.RecordBatches[:len(p.RecordBatches)-len(rest)]
		p.HighWatermark, p.LastStableOffset = min(p.HighWatermark, end), min(p.LastStableOffset, end)
	})
}
