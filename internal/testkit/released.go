package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// format1Commit is the release that stored format 1.
const format1Commit = "5de4bb1"

// StartFormat1Balancer starts the balancer of the release that stored format 1, built from the git history.
// That needs the release's own libraries, so only the run on real Kafka does it.
func StartFormat1Balancer(t testing.TB, args ...string) *Process {
	t.Helper()
	NeedRealKafka(t)
	path, err := buildFormat1()
	Must(t, err)
	return StartCommand(t, exec.Command(path, args...))
}

var buildFormat1 = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "bankbalance", "balancer-"+format1Commit)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	const script = `set -e; tree=$(mktemp -d); trap 'rm -rf "$tree"' EXIT
git archive -o "$tree/source.tar" "$1"; cd "$tree"; tar -xf source.tar
go build -buildvcs=false -pgo=off -o "$2.$$" ./cmd/balancer; mv "$2.$$" "$2"`
	command := exec.Command("sh", "-c", script, "sh", format1Commit, path)
	command.Dir = Path(".")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the release %s, which needs the git history: %w\n%s", format1Commit, err, output)
	}
	return path, nil
})
