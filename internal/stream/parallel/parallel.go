// Package parallel spreads work over the machine's cores.
package parallel

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// Cores is the count that the process started with.
var Cores = runtime.GOMAXPROCS(0)

// Each calls do for every item, and returns when all calls have. Calls that overlap get different cores, from 0 up to Cores.
func Each[T any](items []T, do func(core int, item T) error) error {
	var (
		errs    = make([]error, len(items))
		next    atomic.Int64
		helpers sync.WaitGroup
	)
	run := func(core int) {
		for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
			errs[i] = do(core, items[i])
		}
	}
	for core := 1; core < min(len(items), Cores); core++ {
		helpers.Go(func() { run(core) })
	}
	run(0)
	helpers.Wait()
	return cmp.Or(errs...)
}
