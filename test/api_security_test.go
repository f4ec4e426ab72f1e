package test

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

const apiToken = "correct-horse-battery"

var dataPaths = []string{
	"/v1/accounts", "/v1/accounts/A", "/v1/accounts/A/owner", "/v1/accounts/A/windows", "/v1/accounts/A/sessions", "/v1/accounts/A/transactions",
	"/v1/status", "/v1/dead-letters", "/v1/declined",
}

func (c caller) withToken(token string) caller {
	c.token = token
	return c
}

// startWithToken gives the token as users should: in the environment.
func (i *instance) startWithToken(token string) *instance {
	command := testkit.Command(i.job.t, "balancer", i.args("--log-level", "debug")...)
	command.Env = append(command.Env, "BALANCER_API_TOKEN="+token)
	i.Process = testkit.StartCommand(i.job.t, command)
	return i
}

func (c caller) wantOpenRoutes() {
	c.t.Helper()
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		if a := c.settled(path); a.status != http.StatusOK {
			c.t.Errorf("GET %s: %v", path, a)
		}
	}
}

func TestTokenGuardsAllData(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit("A", 5)
	all := []*instance{j.instance().startWithToken(apiToken), j.instance().startWithToken(apiToken + "\n")}
	for _, i := range all {
		c := i.caller()
		c.withToken(apiToken).awaitSpread(2, j.partitions, 0)
		c.withToken(apiToken).awaitCount(accountPath("A"), 1)
		c.wantOpenRoutes()
		for _, path := range dataPaths {
			for _, wrong := range []string{"", apiToken[:5], apiToken + "x"} {
				c.withToken(wrong).wantProblem(path, http.StatusUnauthorized, "unauthorized")
			}
		}
		if strings.Contains(i.Stderr(), apiToken) {
			t.Error("the token is in the log")
		}
	}
}

func TestForwardedCallsNeedTheToken(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	guarded, open := j.instance().startWithToken(apiToken), j.start()
	guarded.caller().withToken(apiToken).awaitSpread(2, j.partitions, 0)
	open.caller().await("/v1/accounts", func(a answer) bool {
		return a.status == http.StatusServiceUnavailable && strings.Contains(a.Message, "the same BALANCER_API_TOKEN")
	})
}

func TestNoDataBeyondLoopbackWithoutAToken(t *testing.T) {
	t.Parallel()
	i := newJob(t).instance("--advertise", "127.0.0.1")
	c := i.caller()
	_, port, _ := net.SplitHostPort(i.listen)
	i.listen = "0.0.0.0:" + port
	i.start()
	c.host = "balancer.example:" + port
	c.wantOpenRoutes()
	for _, path := range dataPaths {
		c.withToken("any").wantProblem(path, http.StatusForbidden, "token_not_set")
	}
}

func TestForeignHostIsRefusedOnLoopback(t *testing.T) {
	t.Parallel()
	c := newJob(t).start().caller()
	for _, c.host = range []string{"bank.example", "localhost.bank.example:80", "127.0.0.1.bank.example"} {
		for _, path := range append([]string{"/healthz", "/"}, dataPaths...) {
			c.wantProblem(path, http.StatusForbidden, "bad_host")
		}
	}
	for _, c.host = range []string{"localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:8080"} {
		c.wantProblem(accountPath("A"), http.StatusNotFound, "not_found")
	}
}

// loopbackTLS writes out httptest's certificate for 127.0.0.1, and returns a transport that trusts it.
func loopbackTLS(t *testing.T) (certFile, keyFile string, trusting http.RoundTripper) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testkit.Must(t, err)
	write := func(kind string, der []byte) string {
		file := filepath.Join(t.TempDir(), "file.pem")
		testkit.Must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return file
	}
	return write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", key), server.Client().Transport
}

func TestTLSAlsoBetweenInstances(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit("A", 5)
	cert, key, trusting := loopbackTLS(t)
	all := []*instance{j.start("--tls-cert", cert, "--tls-key", key), j.start("--tls-cert", cert, "--tls-key", key, "--tls-ca", cert)}
	for _, i := range all {
		c := caller{t: t, base: "https://" + i.listen, transport: trusting}
		c.awaitSpread(2, j.partitions, 0)
		c.awaitCount(accountPath("A"), 1)
		if status, body, _ := i.get(accountPath("A")); status == http.StatusOK {
			t.Errorf("plain HTTP gives %s", body)
		}
	}

	// The certificate is not for this name.
	misnamed := j.start("--tls-cert", cert, "--tls-key", key, "--advertise", "localhost")
	caller{t: t, base: "https://" + misnamed.listen, transport: trusting}.awaitSpread(3, j.partitions, 0)
	caller{t: t, base: "https://" + all[0].listen, transport: trusting}.await("/v1/accounts", func(a answer) bool {
		return a.status == http.StatusServiceUnavailable && strings.Contains(a.Message, "certificate")
	})
}

func TestBadHTTPFlagsAreOneClearLine(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	cert, key, _ := loopbackTLS(t)
	for want, flags := range map[string][]string{
		"both --tls-cert and --tls-key": {"--tls-cert", cert},
		"no such file":                  {"--tls-cert", cert, "--tls-key", "missing.pem"},
		"holds no PEM certificate":      {"--tls-cert", cert, "--tls-key", key, "--tls-ca", key},
		"without http://":               {"--advertise", "http://localhost:8080"},
		"printable ASCII":               {"--api-token", "비밀"},
	} {
		j.start(flags...).WantExit(1, want)
	}
}
