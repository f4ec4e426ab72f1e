package test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n\\$ (.*?)```")
	shellWord    = regexp.MustCompile(`'[^']*'|\S+`)
)

// Each example starts a job, types into Kafka's console producer, and shows what `balancer tail` prints.
func TestTheExamplesOfTheJobsPage(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	page, err := os.ReadFile(testkit.Path("docs/jobs.md"))
	testkit.Must(t, err)
	blocks := consoleBlock.FindAllStringSubmatch(string(page), -1)
	if len(blocks) != 4 {
		t.Fatalf("the page has %d examples", len(blocks))
	}
	for _, block := range blocks {
		t.Run(strings.Fields(block[1])[1], func(t *testing.T) { runExample(t, strings.Split(block[1], "\n$ ")) })
	}
}

func runExample(t *testing.T, steps []string) {
	broker, prefix := testkit.RealBroker(t), testkit.Name(t)
	for n, step := range steps {
		command, text, _ := strings.Cut(strings.TrimSpace(step), "\n")
		program, args := exampleCommand(command, broker.Addr, prefix)
		switch {
		case n == 0:
			listen := testkit.FreeAddr(t)
			p := testkit.Start(t, program, append(args, "--listen", listen)...)
			awaitAnswer(p, "http://"+listen+"/metrics", "balancer_records_total")
		case program == "kafka-console-producer.sh":
			producer := testkit.KafkaToolCommand("org.apache.kafka.tools.ConsoleProducer", args...)
			producer.Stdin = strings.NewReader(strings.ReplaceAll("\n"+text, "\n>", "\n")[1:] + "\n")
			testkit.StartCommand(t, producer).WantExit(0)
		default:
			tail := testkit.Run(t, program, args...)
			tail.WantExit(0)
			// Records of different partitions come in any order.
			if got := slices.Sorted(strings.Lines(tail.Stdout())); !slices.Equal(got, slices.Sorted(strings.Lines(text+"\n"))) {
				t.Fatalf("%s printed %q, want %q", command, got, text)
			}
		}
	}
}

// exampleCommand splits a command line, and points it at the test's own broker and topics.
func exampleCommand(line, broker, prefix string) (program string, args []string) {
	words := shellWord.FindAllString(strings.Replace(line, "--bootstrap-server localhost:9092", "", 1), -1)
	for i, word := range words[1:] {
		if slices.Contains([]string{"--from", "--to", "--left", "--right", "--topic"}, words[i]) {
			word = prefix + "-" + word
		}
		args = append(args, strings.Trim(word, "'"))
	}
	return words[0], append(args, "--bootstrap-server", broker)
}
