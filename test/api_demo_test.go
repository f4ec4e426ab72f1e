package test

import (
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"bankbalance/internal/testkit"
)

var demoGreeting = regexp.MustCompile(`Page +http://(\S+)/\n +Broker +(\S+)\n`)

// startDemo returns the demo with the addresses that it prints. At the end it must have left no file.
func startDemo(t *testing.T, flags ...string) (demo *testkit.Process, page, broker string) {
	command, temporary := testkit.Command(t, "balancer", append([]string{"demo"}, flags...)...), t.TempDir()
	command.Env = append(command.Env, "TMPDIR="+temporary)
	demo = testkit.StartCommand(t, command)
	t.Cleanup(func() {
		for _, dir := range []string{temporary, command.Dir} {
			if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
				t.Errorf("the demo has left %v %v", left, err)
			}
		}
	})
	demo.AwaitOutput("kakao\t{\"count\":2,")
	addresses := demoGreeting.FindStringSubmatch(demo.Stderr())
	if addresses == nil || !strings.Contains(demo.Stderr(), "data ends with") {
		t.Fatalf("the demo greets with %q", demo.Stderr())
	}
	return demo, addresses[1], addresses[2]
}

func TestDemoRunsThoughItsUsualPortIsTaken(t *testing.T) {
	t.Parallel()
	const usual = "127.0.0.1:8080"
	taken, err := net.Listen("tcp", usual)
	if err == nil {
		defer taken.Close()
	}
	demo, page, broker := startDemo(t)
	if err == nil && page == usual {
		t.Fatalf("the demo claims to serve at %s", page)
	}

	testkit.Run(t, "producer", "--bootstrap-server", broker, "--accounts", "guest,other", "--count", "4").WantExit(0)
	demo.AwaitOutput("guest\t{\"count\":2,")
	c := callerAt(t, page)
	c.awaitCount(accountPath("guest"), 2)
	if a := c.settled("/v1/accounts/guest/windows"); !strings.Contains(string(a.Windows), `"count":`) {
		t.Errorf("the demo's windows are %v", a)
	}
	demo.Stop()
	if strings.Contains(demo.Stderr(), "level=") {
		t.Errorf("the demo logs though all is well: %s", demo.Stderr())
	}
}

func TestDemoEndsWithItsTerminal(t *testing.T) {
	t.Parallel()
	listen := testkit.FreeAddr(t)
	demo, page, _ := startDemo(t, "--listen", listen)
	if page != listen {
		t.Errorf("the demo serves at %s, want %s", page, listen)
	}
	testkit.Run(t, "balancer", "demo", "--listen", listen).WantExit(1, "already in use")
	demo.Signal(syscall.SIGHUP)
	demo.WantExit(0)
}
