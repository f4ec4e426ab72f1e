package tools

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

func TestProducerWithoutFlags(t *testing.T) {
	t.Parallel()
	b, _ := testkit.FakeBroker(t)
	command := testkit.Command(t, "producer")
	command.Env = append(command.Env, "PRODUCER_BOOTSTRAP_SERVER="+b.Addr)
	p := testkit.StartCommand(t, command)
	b.Await("bank-transactions", 3)
	p.Stop()

	records := b.Read("bank-transactions")
	value := regexp.MustCompile(`^\{"name":"(naver|kakao|line)","amount":\d\d?,"time":"[-\d]{10}T[:.\d]+Z"\}$`)
	for _, r := range records {
		if m := value.FindSubmatch(r.Value); m == nil || string(m[1]) != string(r.Key) || r.Partition != testkit.Home(string(r.Key), 6) {
			t.Errorf("partition %d has %s %s", r.Partition, r.Key, r.Value)
		}
	}
	if said := lines(p.Stderr()); len(said) != 1 || !strings.HasPrefix(said[0], fmt.Sprint(len(records), " records acknowledged")) {
		t.Errorf("with %d records in the topic it said %q", len(records), said)
	}
}

func TestProducerWaitsForItsBrokerAndCountsInMetrics(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	addr, listen, topic := testkit.FreeAddr(t), testkit.FreeAddr(t), testkit.Name(t)
	p := start(t, addr, "producer", "--topic", topic, "--listen", listen, "--rate", "5000")
	p.AwaitOutput(addr)
	if n, err := testkit.Metric(listen, "producer_records_acknowledged_total"); n != 0 || err != nil {
		t.Errorf("before the broker is up: %v, %v", n, err)
	}
	b.ProxyAt(addr)
	p.Eventually(func() error {
		if n, err := testkit.Metric(listen, "producer_records_acknowledged_total"); n < 100 {
			return errors.Join(err, fmt.Errorf("%v acknowledged", n))
		}
		return nil
	})
	_, err := testkit.Metric(listen, "producer_build_info")
	testkit.Must(t, err)
	p.Stop()
	p.WantExit(0, fmt.Sprint("\n", len(b.Read(topic)), " records acknowledged"))
}

func TestProducerStoppedDuringAnOutageSaysWhatIsUnacknowledged(t *testing.T) {
	t.Parallel()
	b, _ := testkit.FakeBroker(t)
	proxy := b.Proxy()
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		if m.Key == kmsg.Produce {
			return testkit.Cut
		}
		return testkit.Pass
	})
	p := start(t, proxy.Addr, "producer", "--count", "7", "--rate", "0")
	p.AwaitOutput("waiting for Kafka")
	p.Signal(syscall.SIGINT)
	p.WantExit(1, "0 records acknowledged", "7 of 7 records were not acknowledged")
}

func TestProducerMistakesAreOneLine(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer taken.Close()
	for flag, want := range map[string]string{
		"--rat=1":                           `did you mean "--rate"`,
		"--rate=-1":                         "--rate",
		"--rate=NaN":                        "--rate",
		"--count=-1":                        "--count",
		"--accounts=0":                      "--accounts",
		"--partitions=0":                    "--partitions",
		"--log-level=loud":                  "--log-level",
		"--bootstrap-server=kafka":          "HOST:PORT",
		"--command-config=missing":          "no such file",
		"--topic=a b":                       "a b",
		"--listen=" + taken.Addr().String(): "already in use",
	} {
		if flag == "--topic=a b" && !testkit.OnRealKafka() {
			continue // kfake takes any name
		}
		p := start(t, b.Addr, "producer", flag)
		if code, said := p.Wait(), lines(p.Stderr()); code < 1 || len(said) != 1 || !strings.Contains(said[0], want) {
			t.Errorf("%s: exit code %d and %q, want %q", flag, code, said, want)
		}
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"producer", "balancer"} {
		for flag, want := range map[string]string{"--help": "Examples:", "--version": program + " "} {
			if p := testkit.Run(t, program, flag); p.Wait() != 0 || !strings.Contains(p.Stdout(), want) {
				t.Errorf("%s %s printed %q", program, flag, p.Stdout())
			}
		}
	}
}
