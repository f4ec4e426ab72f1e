package main

import (
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync/atomic"
	"time"
)

// A tuner fits Go's runtime to what the job is doing, where GOGC and GOMAXPROCS do not say otherwise.
type tuner struct {
	asked atomic.Bool   // a query has come since the last tick
	look  chan struct{} // the load may have risen
}

// tuneRuntime starts a tuner, and returns a handler that tells it of the server's queries.
func tuneRuntime(server http.Handler) http.Handler {
	t := &tuner{look: make(chan struct{}, 1)}
	t.afterCollection(0)
	go t.run()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/") && !t.asked.Swap(true) {
			t.wake()
		}
		server.ServeHTTP(w, r)
	})
}

func (t *tuner) wake() {
	select {
	case t.look <- struct{}{}:
	default:
	}
}

// afterCollection paces the collector. Go lets garbage grow as large as the live heap, because
// it expects to trace that heap; a large one here is the cache, which has nothing in it to trace.
func (t *tuner) afterCollection(int) {
	const garbageBytes, leastPercent = 32 << 20, 20
	if os.Getenv("GOGC") == "" {
		live := runtimeFigure("/gc/heap/live:bytes")
		debug.SetGCPercent(int(min(max(100*garbageBytes/(live+1), leastPercent), 100)))
	}
	t.wake()
	runtime.AddCleanup(new(*int), t.afterCollection, 0)
}

func (t *tuner) run() {
	const worthReturning = 8 << 20
	var (
		ticks      = time.Tick(5 * time.Second)
		g          gauge
		returnedAt uint64
	)
	for was := g.load; ; was = g.load {
		select {
		case <-ticks:
			g.tick(allocatedBytes(), t.asked.Swap(false))
		case <-t.look:
			g.glance(allocatedBytes(), t.asked.Load())
		}
		if g.load != was {
			g.load.setThreads()
		}
		if g.load == resting && g.allocated-returnedAt > worthReturning { // the buffers of a burst, which Go would keep for minutes
			runtime.GC() // pools let go at the second collection
			debug.FreeOSMemory()
			returnedAt = g.allocated
		}
	}
}

type load int

const (
	working load = iota
	answering
	resting
)

// A gauge tells the load from what the process allocates, and from whether queries come.
type gauge struct {
	load      load
	allocated uint64 // at the last tick
}

// tick takes the load from the time since the last tick.
func (g *gauge) tick(allocated uint64, asked bool) {
	g.load = resting
	g.glance(allocated, asked)
	g.allocated = allocated
}

// glance only raises the load. A burst soon causes a collection, and so a glance.
func (g *gauge) glance(allocated uint64, asked bool) {
	const restingBytes = 1 << 20
	switch {
	case g.load == resting && allocated-g.allocated < restingBytes:
	case asked:
		g.load = answering
	case g.load == resting:
		g.load = working
	}
}

func (l load) setThreads() {
	const spareThreads = 3
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	runtime.SetDefaultGOMAXPROCS()
	switch l {
	case resting: // Each of Badger's 40 timer events a second would wake a second thread to look for work.
		runtime.GOMAXPROCS(1)
	case working: // Spare threads draw out each collection, which costs a backlog a sixth of its speed.
	case answering: // The tasks keep a thread for each core busy, and a query would wait for their round to end.
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareThreads)
	}
}

func allocatedBytes() uint64 { return runtimeFigure("/gc/heap/allocs:bytes") }

func runtimeFigure(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
