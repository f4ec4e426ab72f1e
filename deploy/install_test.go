package deploy

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

// TestInstalledProgramsRunFarFromTheCheckout tests the last commit, not the working tree.
func TestInstalledProgramsRunFarFromTheCheckout(t *testing.T) {
	t.Parallel()
	broker := testkit.RealBroker(t)
	const version = "v0.0.1-installed"
	clone, installed, unpacked := t.TempDir(), t.TempDir(), t.TempDir()
	output(t, command("", nil, "git", "clone", "--quiet", "--depth=1", "file://"+testkit.Path("."), clone))
	output(t, command(clone, nil, "git", "tag", "--no-sign", version))
	// MAKEFLAGS would carry in the settings of the make that runs this test.
	env := []string{"MAKEFLAGS=", "GOBIN=" + installed}
	output(t, command(clone, env, "make", "install"))

	// Compiling for a platform takes a minute, so one other stands for them all.
	here, other := runtime.GOOS+"-"+runtime.GOARCH, "darwin-arm64"
	if here == other {
		other = "linux-amd64"
	}
	output(t, command(clone, env, "make", "dist", "PLATFORMS="+here+" "+other))
	sums := output(t, command(filepath.Join(clone, "dist"), nil, "shasum", "-a", "256", "--check", "SHA256SUMS"))
	folder := func(platform string) string { return "bankbalance-" + version + "-" + platform }
	for _, platform := range []string{here, other} {
		archive := folder(platform) + ".tar.gz"
		if !strings.Contains(sums, archive+": OK") {
			t.Errorf("%s has no checksum", archive)
		}
		output(t, command(unpacked, nil, "tar", "-xzf", filepath.Join(clone, "dist", archive)))
		wantStatic(t, filepath.Join(unpacked, folder(platform)), platform)
	}
	testkit.Must(t, os.RemoveAll(clone))

	t.Run("make install", func(t *testing.T) { wantJobRuns(t, broker.Addr, installed, version) })
	t.Run("make dist", func(t *testing.T) { wantJobRuns(t, broker.Addr, filepath.Join(unpacked, folder(here)), version) })
}

func wantStatic(t *testing.T, bin, platform string) {
	t.Helper()
	system, processor, _ := strings.Cut(platform, "-")
	for _, program := range []string{"balancer", "producer"} {
		info, err := buildinfo.ReadFile(filepath.Join(bin, program))
		testkit.Must(t, err)
		for _, setting := range []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + processor} {
			if !strings.Contains(info.String(), setting) {
				t.Errorf("%s for %s was not built with %s", program, platform, setting)
			}
		}
	}
}

func wantJobRuns(t *testing.T, broker, bin, version string) {
	t.Helper()
	name, elsewhere, listen := testkit.Name(t), t.TempDir(), testkit.FreeAddr(t)
	program := func(program string, args ...string) *exec.Cmd {
		c := exec.Command(filepath.Join(bin, program), args...)
		c.Dir, c.Env = elsewhere, []string{
			"PRODUCER_BOOTSTRAP_SERVER=" + broker, "PRODUCER_TOPIC=" + name + "-in", "BALANCER_BOOTSTRAP_SERVER=" + broker,
			"BALANCER_INPUT_TOPIC=" + name + "-in", "BALANCER_OUTPUT_TOPIC=" + name + "-out", "BALANCER_GROUP=" + name,
		}
		return c
	}
	for _, p := range []string{"balancer", "producer"} {
		if got := output(t, program(p, "--version")); got != p+" "+version+"\n" {
			t.Errorf("the version is %q", got)
		}
	}
	output(t, program("producer", "--count", "3", "--rate", "0"))
	balancer := testkit.StartCommand(t, program("balancer", "--listen", listen))
	for _, account := range []string{"naver", "kakao", "line"} {
		if body := awaitOK(balancer, "http://"+listen+"/v1/accounts/"+account); !strings.Contains(body, `"count":1,`) {
			t.Errorf("%s is %s", account, body)
		}
	}
	awaitOK(balancer, "http://"+listen+"/")
	if report := output(t, program("balancer", "verify")); !strings.Contains(report, "3 of 3 agree") {
		t.Errorf("verify says: %s", report)
	}
	balancer.Stop()
}
