package store

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

// BenchmarkGetPutApply is a job's work on four tasks. Compare CPU times, with -benchtime 3000000x.
func BenchmarkGetPutApply(b *testing.B) {
	for _, load := range []struct {
		name       string
		keys       int
		cacheBytes int
	}{
		{"in the cache", 1_000_000, 1 << 30},
		{"past the cache", 1_000_000, 16 << 20},
		{"new keys", 1 << 60, 16 << 20},
	} {
		b.Run(load.name, func(b *testing.B) {
			const tasks, recordsPerCommit = 4, 80_000
			s, err := Open(b.TempDir(), load.cacheBytes)
			must(b, err)
			var tables [tasks]*Table
			var changes [tasks]Changes
			for task := range tables {
				tables[task], _, err = s.Table(int32(task))
				must(b, err)
			}
			random, key, value := rand.New(rand.NewPCG(1, 0)), []byte("acct-"), make([]byte, 12)
			for i := 1; b.Loop(); i++ {
				n := random.IntN(load.keys)
				key = strconv.AppendInt(key[:5], int64(n), 10)
				if _, err := tables[n%tasks].Get(&changes[n%tasks], key); err != nil {
					b.Fatal(err)
				}
				changes[n%tasks].Put(key, value)
				for task := 0; task < tasks && i%recordsPerCommit == 0; task++ {
					must(b, tables[task].Apply(&changes[task], mark(i), recordsPerCommit/tasks))
				}
			}
			must(b, s.Discard())
		})
	}
}
