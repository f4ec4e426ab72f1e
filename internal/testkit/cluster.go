package testkit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Cluster is real Kafka that belongs to one test, which may kill and restart its nodes.
type Cluster struct {
	*Broker
	env []string
	dir string
}

// PrivateKafka starts real brokers, numbered from 1, with extra properties given as "key=value".
// It skips the test unless the run is on real Kafka. Each broker takes several seconds to start.
func PrivateKafka(t testing.TB, brokers int, properties ...string) *Cluster {
	t.Helper()
	return privateKafka(t, os.Getenv("KAFKA_VERSION"), brokers, properties)
}

// RestartableKafka is PrivateKafka for a lone broker that the test restarts. It is Kafka 4.1 unless the
// run names a version: 4.3 and 4.4 can skip the transaction markers of a partition that has no leader
// (KAFKA-20734), which leaves transactions open for ever, whoever wrote them.
func RestartableKafka(t testing.TB, properties ...string) *Cluster {
	t.Helper()
	return privateKafka(t, cmp.Or(os.Getenv("KAFKA_VERSION"), "4.1.2"), 1, properties)
}

func privateKafka(t testing.TB, version string, brokers int, properties []string) *Cluster {
	t.Helper()
	NeedRealKafka(t)
	dir := filepath.Join(t.TempDir(), "kafka")
	env := append(os.Environ(),
		"KAFKA_VERSION="+version,
		"KAFKA_SIZE=small",
		"KAFKA_BROKERS="+strconv.Itoa(brokers),
		"KAFKA_PORT="+strconv.Itoa(freePorts(t, 2*brokers)),
		"KAFKA_DIR="+dir)
	stopAtEnd(t, env)
	addr := output(t, script(env, append([]string{"start"}, properties...)...))
	cluster := &Cluster{connect(t, strings.TrimSpace(addr)), env, dir}
	Eventually(t, func() error {
		metadata, err := cluster.Admin.BrokerMetadata(cluster.Context())
		if err == nil && len(metadata.Brokers) < brokers {
			return fmt.Errorf("%d of %d brokers are up", len(metadata.Brokers), brokers)
		}
		return err
	})
	return cluster
}

// stopAtEnd stops the cluster when a pipe closes, which happens even if the test binary crashes.
func stopAtEnd(t testing.TB, env []string) {
	t.Helper()
	stop := exec.Command("sh", "-c", `trap '' INT TERM HUP; cat; exec "$0" stop`, Path("scripts/kafka.sh"))
	stop.Env = env
	pipe, err := stop.StdinPipe()
	Must(t, err)
	Must(t, stop.Start())
	t.Cleanup(func() { Must(t, errors.Join(pipe.Close(), stop.Wait())) })
}

// Kill ends a node with SIGKILL.
func (c *Cluster) Kill(node int32) {
	c.t.Helper()
	output(c.t, script(c.env, "kill", fmt.Sprint(node)))
}

// Restart shuts a node down if it runs, and starts it on its data.
func (c *Cluster) Restart(node int32) {
	c.t.Helper()
	output(c.t, script(c.env, "restart", fmt.Sprint(node)))
}

// For returns the cluster as a subtest sees it, through new connections.
func (c *Cluster) For(t testing.TB) *Broker { return connect(t, c.Addr) }

// Segment is the file in which a node keeps the first records of a partition.
func (c *Cluster) Segment(node int32, topic string, partition int32) string {
	return filepath.Join(c.dir, fmt.Sprint(node), "data", fmt.Sprint(topic, "-", partition), "00000000000000000000.log")
}

// KafkaTool runs one of Kafka's tools, named by its class, and returns its standard output.
func KafkaTool(t testing.TB, class string, args ...string) string {
	t.Helper()
	return output(t, KafkaToolCommand(class, args...))
}

// KafkaToolCommand prepares one of Kafka's tools for StartCommand. The tools are always of the default
// version, whatever the broker's, since their classes move between versions.
func KafkaToolCommand(class string, args ...string) *exec.Cmd {
	return script(append(os.Environ(), "KAFKA_VERSION="), append([]string{"java", class}, args...)...)
}

func script(env []string, args ...string) *exec.Cmd {
	command := exec.Command(Path("scripts/kafka.sh"), args...)
	command.Env = env
	return command
}

func output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command, err, stdout, &stderr)
	}
	return string(stdout)
}
