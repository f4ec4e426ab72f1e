// Package testkit gives tests a Kafka broker, the project's programs as processes, and a proxy for
// network faults. It talks to Kafka through franz-go, so it shares no client with the product.
//
// Every helper fails the test on an error and cleans up when the test ends.
package testkit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous because only a failing test uses it up.
const Patience = 90 * time.Second

const pollInterval = 50 * time.Millisecond

// Eventually polls check until it returns nil, and fails the test with its last error after Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pollInterval)
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var notInTopicNames = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// Name returns a topic or group name that no other call returns.
func Name(t testing.TB) string {
	return fmt.Sprintf("%.60s-%.8s", notInTopicNames.ReplaceAllString(t.Name(), "-"), strings.ToLower(rand.Text()))
}

// Path returns the absolute path of a file given from the repository's root.
func Path(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", name)
}

// FreeAddr returns a loopback address on which nothing listens.
func FreeAddr(t testing.TB) string {
	t.Helper()
	return loopback(freePorts(t, 1))
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

var claims sync.Map // keeps the collector from closing them

// freePorts returns the first of n free ports in a row. They lie below the range from which the
// system gives ports to outgoing connections, so they stay free while their owner restarts.
func freePorts(t testing.TB, n int) int {
	t.Helper()
	for range 100 {
		first, free := 20000+mathrand.IntN(12000), 0
		for free < n && claimPort(first+free) {
			free++
		}
		if free == n {
			return first
		}
	}
	t.Fatal("no free port")
	return 0
}

// claimPort holds the UDP port of the same number while the process lives, so that
// the tests of another package, which run beside these, never pick the same one.
func claimPort(port int) bool {
	claim, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return false
	}
	claims.Store(port, claim)
	return bindable(port)
}

// bindable does not listen: a child that is being started would keep a copy of the listener for a moment.
func bindable(port int) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	return errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}),
		syscall.Close(socket),
	) == nil
}

// Get returns the status and body of an HTTP answer. It leaves errors to the caller, who may be polling.
func Get(url string) (status int, body string, err error) {
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Get(url)
	if err != nil {
		return 0, "", err
	}
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), errors.Join(err, response.Body.Close())
}

// Metric sums the series of a metric served at addr that have all the labels, each given as `name="value"`.
// It is an error if there is none.
func Metric(addr, name string, labels ...string) (float64, error) {
	_, body, err := Get("http://" + addr + "/metrics")
	if err != nil {
		return 0, err
	}
	sum, found := 0.0, false
	for _, series := range regexp.MustCompile(`(?m)^`+name+`(\{.*\})? (\S+)$`).FindAllStringSubmatch(body, -1) {
		if !containsAll(series[1], labels) {
			continue
		}
		value, err := strconv.ParseFloat(series[2], 64)
		if err != nil {
			return 0, err
		}
		sum, found = sum+value, true
	}
	if !found {
		return 0, fmt.Errorf("no series %s%v", name, labels)
	}
	return sum, nil
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}
