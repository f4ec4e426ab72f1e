package simulator

import (
	"bytes"
	"fmt"
	"log/slog"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const clockFormat = "04:05.000"

// keepLog collects what the engines and the simulator log, and prints it if the test fails.
// The engines share the process's logger, so runs go one after another.
func keepLog(t *testing.T) {
	const lastLines = 60
	var log bytes.Buffer
	shortTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime {
			return slog.String(a.Key, a.Value.Time().UTC().Format(clockFormat))
		}
		return a
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: shortTime})))
	t.Cleanup(func() {
		if *wholeLog {
			t.Log(log.String())
		} else if t.Failed() {
			lines := slices.DeleteFunc(strings.Split(log.String(), "\n"), func(line string) bool { return strings.Contains(line, "level=DEBUG") })
			t.Logf("the end of the log; -log prints all:\n%s", strings.Join(lines[max(len(lines)-lastLines, 0):], "\n"))
		}
	})
}

var leftByBadger = regexp.MustCompile(`\(\*DB\)\.(monitorCache|updateSize)|\(\*WaterMark\)\.process|\(\*AllocatorPool\)\.freeupAllocators`)

// reportLeaks turns the panic with which synctest reports goroutines that never end into a failure.
// It excuses those that Badger leaves behind when it cannot open a damaged store.
func reportLeaks(t *testing.T) {
	cause := recover()
	if cause == nil {
		return
	}
	if !strings.Contains(fmt.Sprint(cause), "blocked goroutines remain") {
		panic(cause)
	}
	stacks := make([]byte, 16<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		excused := leftByBadger.MatchString(stack)
		if strings.Contains(stack, "synctest bubble") && !excused {
			t.Errorf("a goroutine has outlived its engine:\n%s", stack)
		}
	}
}
