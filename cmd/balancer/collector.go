package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneCollector fits Go's garbage collector to a running job, unless GOGC is set.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
		go returnMemoryWhenIdle()
	}
}

func runtimeFigure(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// paceCollector runs after each collection. Go lets garbage grow as large as the live heap, because
// it expects to trace that heap; a large one here is the cache, which has nothing in it to trace.
func paceCollector(int) {
	const garbageBytes, leastPercent = 32 << 20, 20
	live := runtimeFigure("/gc/heap/live:bytes")
	debug.SetGCPercent(int(min(max(100*garbageBytes/(live+1), leastPercent), 100)))
	runtime.AddCleanup(new(*int), paceCollector, 0)
}

// returnMemoryWhenIdle gives back the buffers of a burst, which an idle process would keep for minutes.
func returnMemoryWhenIdle() {
	const idleBytes, worthReturning = 1 << 20, 8 << 20
	var before, returnedAt uint64
	for range time.Tick(5 * time.Second) {
		allocated := runtimeFigure("/gc/heap/allocs:bytes")
		if allocated-before < idleBytes && allocated-returnedAt > worthReturning {
			runtime.GC() // pools let go at the second collection
			debug.FreeOSMemory()
			returnedAt = allocated
		}
		before = allocated
	}
}
