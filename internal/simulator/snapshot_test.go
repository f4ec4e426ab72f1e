package simulator

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"bankbalance/internal/backup"
	"bankbalance/internal/kafka"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/stream"
)

// The jobs are those whose last results do not depend on how partitions interleave.
func TestSnapshotsUnderFaultsGiveTheSameResults(t *testing.T) {
	const faultsInRun, faultsPerSeed = 12, 300
	for seed := *firstSeed; seed < *firstSeed+uint64(max(*faultCount/faultsPerSeed, 1)); seed++ {
		for _, name := range []string{"latest", "count", "join"} {
			t.Run(fmt.Sprintf("%s seed %d", name, seed), func(t *testing.T) {
				keepLog(t)
				synctest.Test(t, func(t *testing.T) {
					s := newSimulation(t, name, seed, 0)
					s.send(keys)
					s.start(s.machines[0], nil)
					s.start(s.machines[1], nil)
					s.settle()
					stop := s.exportAllTheTime(rand.New(rand.NewPCG(seed, 0)))
					for range faultsInRun {
						s.causeFault(tally{})
					}
					s.settle()
					for n, file := range stop() {
						s.importAndCompare(file, fmt.Sprint("imported-", n))
					}
				})
			})
		}
	}
}

func (s *simulation) config(n *network) kafka.Config {
	return kafka.Config{Brokers: s.cluster.addresses, Dial: n.dial}
}

// exportAllTheTime exports until stop is called. That returns the few snapshots that hold the most in transit.
func (s *simulation) exportAllTheTime(random *rand.Rand) (stop func() []string) {
	ctx, cancel := context.WithCancel(s.t.Context())
	folder, kept := s.newFolder(), make(chan []string, 1)
	s.processes.Go(func() {
		client := kafka.Connect(ctx, s.config(newNetwork(s.cluster)))
		var files []string
		for n, most := 0, int64(0); ctx.Err() == nil; n++ {
			file := filepath.Join(folder, fmt.Sprint(n))
			summary, err := backup.Export(client, backup.Names{Group: group}, file)
			if err == nil && summary.InTransit >= most {
				files, most = append(files, file), summary.InTransit
			}
			client.Sleep(upTo(random, 8*time.Second))
		}
		kept <- files[max(len(files)-2, 0):]
	})
	return func() []string {
		cancel()
		files := <-kept
		if len(files) == 0 {
			s.t.Fatal("no export has succeeded")
		}
		return files
	}
}

// importAndCompare lets an import break off again and again, runs its job, and waits for the results that the simulation's own has.
func (s *simulation) importAndCompare(path, name string) {
	file, err := snapshot.Open(path)
	s.must(err)
	defer file.Close()
	options := s.options
	options.Group, options.Job.Output, options.Partitions, options.StateDir = name, name, pick[int32](s.plan, 1, 3, 5), s.newFolder()
	for try := 0; ; try++ {
		ctx, kill := context.WithCancel(s.t.Context())
		n := newNetwork(s.cluster)
		timer := time.AfterFunc(time.Duration(try*try)*time.Millisecond, kill)
		_, err := backup.Import(kafka.Connect(ctx, s.config(n)), file, backup.ImportOptions{Group: name, Output: name, Partitions: options.Partitions})
		killed := !timer.Stop()
		kill()
		if !killed {
			s.t.Logf("try %d of the import: %v", try, err)
			break
		}
	}

	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()
	options.Kafka = s.config(newNetwork(s.cluster))
	engine, err := stream.Open(options)
	s.must(err)
	s.processes.Go(func() {
		if err := engine.Run(ctx); err != nil {
			s.t.Error(err)
		}
	})
	results := newReader(name)
	for began := time.Now(); ; time.Sleep(time.Second) {
		s.must(results.catchUp(s.cluster))
		got, want := results.table(), s.updates.table()
		if maps.Equal(got, want) && time.Since(began) > 5*time.Second {
			return
		}
		if time.Since(began) > patience {
			s.t.Fatalf("the imported job has %q, want %q", got, want)
		}
	}
}

func (r *reader) table() map[string]string {
	table := map[string]string{}
	for _, record := range r.records {
		table[string(record.Key)] = string(record.Value)
		if record.Value == nil {
			delete(table, string(record.Key))
		}
	}
	return table
}
