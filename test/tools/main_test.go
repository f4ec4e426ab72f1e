// Package tools tests the generator, the commands that look inside, and secured clusters, through the built programs.
package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// start starts a command, such as "balancer tail", on a cluster.
func start(t *testing.T, addr, command string, flags ...string) *testkit.Process {
	t.Helper()
	words := strings.Fields(command)
	return testkit.Start(t, words[0], slices.Concat(words[1:], []string{"--bootstrap-server", addr}, flags)...)
}

// succeed runs a command that must exit with code 0.
func succeed(t *testing.T, addr, command string, flags ...string) *testkit.Process {
	t.Helper()
	p := start(t, addr, command, flags...)
	p.WantExit(0)
	return p
}

func lines(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == '\n' })
}

func wantLines(t *testing.T, output string, want ...string) {
	t.Helper()
	if !slices.Equal(lines(output), want) {
		t.Fatalf("got lines %q, want %q", lines(output), want)
	}
}

func values(texts ...string) (records []*kgo.Record) {
	for _, text := range texts {
		records = append(records, testkit.To(0, testkit.Record("", text)))
	}
	return records
}

// numbered makes records with the values from..to-1, dealt out over the partitions.
func numbered(from, to, partitions int) (records []*kgo.Record) {
	for n := from; n < to; n++ {
		records = append(records, testkit.To(int32(n%partitions), testkit.Record("", fmt.Sprint(n))))
	}
	return records
}

func writeFile[Content string | []byte](t *testing.T, content Content) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// awaitMembers waits until a group is stable with that many members.
func awaitMembers(t *testing.T, b *testkit.Broker, group string, members int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		groups, err := b.Admin.DescribeGroups(b.Context(), group)
		if g := groups[group]; err == nil && (g.State != "Stable" || len(g.Members) != members) {
			return fmt.Errorf("the group is %s with %d members", g.State, len(g.Members))
		}
		return err
	})
}

// A job is the names of one balance job.
type job struct{ input, output, group string }

func newJob(t *testing.T) job {
	name := testkit.Name(t)
	return job{name + "-in", name + "-out", name + "-group"}
}

func (j job) start(t *testing.T, addr string, flags ...string) *testkit.Process {
	t.Helper()
	return start(t, addr, "balancer run", append(flags, "--input-topic", j.input, "--output-topic", j.output, "--group", j.group,
		"--state-dir", t.TempDir(), "--listen", testkit.FreeAddr(t))...)
}

// names are the flags that say which job is meant.
func (j job) names() []string {
	return []string{"--input-topic", j.input, "--output-topic", j.output, "--group", j.group}
}
