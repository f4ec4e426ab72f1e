package test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

func dial(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// peakMegabytes is the most memory that the process has held. It is 0 where there is no /proc.
func peakMegabytes(p *testkit.Process) uint64 {
	process, err := procfs.NewProc(p.Pid())
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus()
	return status.VmHWM >> 20
}

func TestCrowdThatAsksForLongListsGetsAnswersOr503(t *testing.T) {
	t.Parallel()
	const sessions, clients = 10_000, 800
	j := newJob(t)
	var payments []*kgo.Record
	for i := range sessions {
		payments = append(payments, payment("A", "1234.56", time.Unix(1_600_000_000+int64(i)*120, 0).UTC().Format(time.RFC3339)))
	}
	j.Send(j.in, payments...)
	a := j.start("--session-gap", "1m")
	a.caller().awaitCount(accountPath("A"), sessions)

	var crowd sync.WaitGroup
	var answered atomic.Int32
	for range clients {
		crowd.Go(func() {
			status, body, err := a.get("/v1/accounts/A/sessions")
			switch {
			case err == nil && status == http.StatusOK && strings.Count(body, `"start"`) == sessions:
				answered.Add(1)
			case err != nil || status != http.StatusServiceUnavailable:
				t.Errorf("%d %.100s %v", status, body, err)
			}
		})
	}
	crowd.Wait()
	if peak := peakMegabytes(a.Process); answered.Load() == 0 || (peak > 300 && !testkit.RaceDetector()) {
		t.Errorf("%d of %d clients got their list, in %d MB", answered.Load(), clients, peak)
	}
	if status, body, err := a.get("/v1/accounts/A/sessions"); status != http.StatusOK {
		t.Errorf("after the crowd: %d %s %v", status, body, err)
	}
}

func TestListOfLongNamesComesInShortPages(t *testing.T) {
	t.Parallel()
	const accounts = 1500
	j := newJobOn(t, testkit.NewBroker(t), 2)
	name := func(i int) string { return fmt.Sprintf("%04d%s", i, strings.Repeat("x", 1000)) }
	var deposits []*kgo.Record
	for i := range accounts {
		deposits = append(deposits, deposit(name(i), 1))
	}
	j.Send(j.in, deposits...)
	a := j.start()
	a.awaitMetric(equal(accounts), "balancer_records_total", `outcome="counted"`)
	c, seen := a.caller(), 0
	for path := "/v1/accounts?limit=1000"; path != ""; {
		page := c.settled(path)
		if len(page.body) > 600_000 || len(page.Accounts) == 0 {
			t.Fatalf("a page has %d accounts in %d bytes", len(page.Accounts), len(page.body))
		}
		for _, account := range page.Accounts {
			if account.Name != name(seen) {
				t.Fatalf("account %d is %.4s", seen, account.Name)
			}
			seen++
		}
		path = page.Next
	}
	if seen != accounts {
		t.Errorf("the pages have %d accounts, want %d", seen, accounts)
	}
}

func TestIdleConnectionsLeaveTheJobItsFileDescriptors(t *testing.T) {
	t.Parallel()
	const descriptors = 128
	j := newJob(t)
	a := j.instance()
	limited := []string{"-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, descriptors), "sh", testkit.Binary(t, "balancer")}
	a.Process = testkit.StartCommand(t, exec.Command("sh", append(limited, a.args()...)...))
	j.sendRound()
	a.awaitReady()
	for range descriptors + 20 {
		_, err := io.WriteString(dial(t, a.listen), "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		testkit.Must(t, err)
	}
	j.sendRound()
	a.wantExact()
	probe := dial(t, a.listen)
	_, err := io.WriteString(probe, "GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n")
	testkit.Must(t, errors.Join(err, probe.SetDeadline(time.Now().Add(testkit.Patience))))
	if answer, err := io.ReadAll(probe); !strings.Contains(string(answer), "200 OK") {
		t.Errorf("a new connection got %q (%v)", answer, err)
	}
	a.Stop()
	if log := a.Stderr(); strings.Contains(log, "too many open files") || strings.Contains(log, "damaged") {
		t.Error(log)
	}
}

func TestPagesOfWindowsEndAlsoAtTheEndOfTime(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, payment("A", "1", "9999-12-31T23:59:59Z"))
	c := j.start("--window", "1h/15m").caller()
	c.awaitCount(accountPath("A"), 1)
	first := c.settled("/v1/accounts/A/windows?limit=2")
	second := c.settled(first.Next)
	if !strings.Contains(string(first.Windows), `"start":"9999-12-31T23:15:00Z"`) || strings.Count(string(second.Windows), "start") != 2 ||
		!strings.Contains(string(second.Windows), `"start":"9999-12-31T23:45:00Z"`) || second.Next != "" {
		t.Errorf("the pages are %v and %v", first, second)
	}
}

func TestDemoOutlastsClientsThatHangUp(t *testing.T) {
	t.Parallel()
	demo, page, _ := startDemo(t, "--listen", testkit.FreeAddr(t))
	for range 50 {
		conn := dial(t, page)
		_, err := io.WriteString(conn, "GET /style.css HTTP/1.1\r\nHost: localhost\r\n\r\nGET /style.css HTTP/1.1\r\nHost: localhost\r\n\r\n")
		testkit.Must(t, errors.Join(err, conn.Close()))
	}
	demo.AwaitOutput("kakao\t{\"count\":6,")
	callerAt(t, page).settled("/healthz")
	demo.Stop()
}

func TestDemoEndsWhenNoOneReadsItsOutput(t *testing.T) {
	t.Parallel()
	const script = `{ "$@"; echo "exit code $?" >&2; } | head -n 1`
	command := exec.Command("sh", "-c", script, "sh", testkit.Binary(t, "balancer"), "demo", "--listen", testkit.FreeAddr(t))
	testkit.StartCommand(t, command).WantExit(0, "exit code 0")
}
