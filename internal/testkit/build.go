package testkit

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

var (
	binDir   string
	binaries sync.Map // program name → func() (string, error)
)

// Main is the TestMain of a package whose tests run the project's programs.
func Main(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "bankbalance-test-"); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(binDir); err != nil {
		log.Fatal(err)
	}
}

// Binary returns the path of "balancer" or "producer", built at the first call, and with the race
// detector if the tests have it.
func Binary(t testing.TB, program string) string {
	t.Helper()
	if binDir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { testkit.Main(m) }")
	}
	once, _ := binaries.LoadOrStore(program, sync.OnceValues(func() (string, error) { return build(program) }))
	path, err := once.(func() (string, error))()
	Must(t, err)
	return path
}

func build(program string) (string, error) {
	path := filepath.Join(binDir, program)
	command := exec.Command("go", "build", "-buildvcs=false", "-pgo=off", fmt.Sprint("-race=", RaceDetector()), "-o", path, "./cmd/"+program)
	command.Dir = Path(".")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", program, err, output)
	}
	return path, nil
}

// RaceDetector reports whether the tests, and so the programs, are built with -race.
func RaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
