package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector sets the garbage collector's pace now and after each collection, unless GOGC does.
//
// Go lets garbage grow as large as the live heap, because it expects that heap to be costly to trace.
// A large one here is the cache, which has nothing in it to trace, so that would only double the memory.
func paceCollector() {
	const garbageBytes, leastPercent = 32 << 20, 20
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*garbageBytes/(live[0].Value.Uint64()+1), leastPercent), 100)))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
