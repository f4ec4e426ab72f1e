// Package deploy tests the files that run the programs elsewhere. It needs no Docker engine and no cluster:
// it runs what they describe as processes on loopback. The tests that need more than Go run with `make test-kafka`,
// where a missing tool fails them.
package deploy

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// read returns a file given from the repository's root.
func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(testkit.Path(name))
	testkit.Must(t, err)
	return string(content)
}

// command prepares a tool, which runs in dir with the caller's variables and those given as NAME=VALUE.
func command(dir string, env []string, args ...string) *exec.Cmd {
	c := exec.Command(args[0], args[1:]...)
	c.Dir, c.Env = dir, append(os.Environ(), env...)
	return c
}

// output runs a command, which must succeed, and returns its standard output.
func output(t *testing.T, c *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	c.Stderr = &stderr
	stdout, err := c.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", c, err, stdout, &stderr)
	}
	return string(stdout)
}

// find returns the first group of the pattern's first match, of which there must be one.
func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

// awaitOK returns the body of the first answer with status 200.
func awaitOK(p *testkit.Process, url string) (body string) {
	p.Eventually(func() (err error) {
		var status int
		if status, body, err = testkit.Get(url); err == nil && status != http.StatusOK {
			return fmt.Errorf("GET %s: %d %s", url, status, body)
		}
		return err
	})
	return body
}

func statusWithToken(t *testing.T, url, token string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testkit.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	testkit.Must(t, err)
	testkit.Must(t, response.Body.Close())
	return response.StatusCode
}

// wantKnownVariables fails on a variable with a program's prefix that its help does not name: it would ignore it.
func wantKnownVariables(t *testing.T, prefix, help string, env []string) {
	t.Helper()
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, prefix) && !strings.Contains(help, "$"+name+")") {
			t.Errorf("the program has no variable %s", name)
		}
	}
}
