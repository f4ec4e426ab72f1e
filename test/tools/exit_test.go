package tools

import (
	"strings"
	"syscall"
	"testing"

	"bankbalance/internal/testkit"
)

func TestAStopIsAFailureWhereWorkWasLeft(t *testing.T) {
	t.Parallel()
	const line, unfinished = `{"name":"A","amount":1}` + "\n", "stopped before its work was done"
	file := writeFile(t, line)
	for command, want := range map[string]string{
		"producer send":                  "nothing was sent",
		"producer send --raw " + file:    "nothing was sent",
		"producer --count 5":             "5 of 5 records were not sent",
		"balancer tail --exit-at-end":    unfinished,
		"balancer tail --max-messages 1": unfinished,
		"balancer status":                unfinished,
		"balancer dead-letters":          unfinished,
		"balancer run --dry-run":         unfinished,
		"balancer verify":                "not verified",

		// These have no other end.
		"producer":      "",
		"balancer tail": "",
		"balancer run --listen 127.0.0.1:0 --state-dir " + t.TempDir(): "",
	} {
		words := strings.Fields(command)
		process := testkit.Command(t, words[0], append(words[1:], "--bootstrap-server", testkit.FreeAddr(t))...)
		process.Stdin = strings.NewReader(line)
		p := testkit.StartCommand(t, process)
		p.AwaitOutput("waiting for Kafka")
		p.Signal(syscall.SIGTERM)
		p.WantExit(min(len(want), 1), want)
	}
}

func TestAProducerStoppedShortOfItsCountSaysHowManyAreMissing(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic := b.Topic(1)
	p := start(t, b.Addr, "producer --count 5 --rate 0.001", "--topic", topic)
	b.Await(topic, 1)
	p.Signal(syscall.SIGINT)
	p.WantExit(1, "4 of 5 records were not sent")
}
