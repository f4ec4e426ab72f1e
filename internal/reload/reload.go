// Package reload keeps what was read from files up to date, such as a certificate that is renewed while a program runs.
package reload

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// OnChange calls load, and returns a function that gives its result, from any goroutine. That function calls load again
// if one of the files has changed. While load then fails, as between the renewal of a certificate and that of its key,
// it warns and gives the last good result. Empty paths are ignored.
func OnChange[T any](load func() (T, error), paths ...string) (func() T, error) {
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	loaded := stamp(paths)
	value, err := load()
	if err != nil {
		return nil, err
	}
	var (
		mu     sync.Mutex
		warned string
	)
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		now := stamp(paths)
		if now == loaded {
			return value
		}
		fresh, err := load()
		if err == nil {
			value, loaded = fresh, now
			slog.Info("files have changed, and were read again", "files", paths)
		} else if warned != now {
			warned = now
			slog.Warn("files have changed and cannot be used, so their old content stays in use", "cause", err)
		}
		return value
	}, nil
}

// stamp differs once a file has been written or replaced, also behind a symbolic link.
func stamp(paths []string) string {
	var text []byte
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			text = fmt.Appendln(text, info.Size(), info.ModTime().UnixNano())
		}
	}
	return string(text)
}
