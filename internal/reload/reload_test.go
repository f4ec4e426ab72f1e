package reload

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"bankbalance/internal/testkit"
)

func TestAChangeIsTakenUpUnlessItIsBroken(t *testing.T) {
	path, loads := filepath.Join(t.TempDir(), "number"), 0
	write := func(text string, second int64) {
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
		testkit.Must(t, os.Chtimes(path, time.Time{}, time.Unix(second, 0)))
	}
	load := func() (int, error) {
		loads++
		text, _ := os.ReadFile(path)
		return strconv.Atoi(string(text))
	}
	if _, err := OnChange(load, path); err == nil {
		t.Error("a missing file was taken at the start")
	}
	write("1", 1)
	current, err := OnChange(load, path, "")
	testkit.Must(t, err)
	if current() != 1 || loads != 2 {
		t.Errorf("an unchanged file gives %d after %d loads", current(), loads)
	}
	for second, step := range []struct {
		text string
		want int
	}{{"2", 2}, {"half written", 2}, {"3", 3}} {
		write(step.text, int64(second+2))
		if got := current(); got != step.want {
			t.Errorf("after %q it gives %d, want %d", step.text, got, step.want)
		}
	}
}
