// Package serializers holds the balancer against records that Confluent's own serializers wrote, through a real registry.
package serializers

import (
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var formats = []struct {
	name    string
	flags   []string
	updates int
	want    map[string]string
}{
	{name: "avro", updates: 4, want: map[string]string{
		"José": `{"count":3,"balance":12345678901234567889.8001,"time":"2024-05-02T09:00:00.123Z"}`,
		"Ada":  `{"count":1,"balance":-128,"time":"2024-05-03T00:00:00Z"}`,
	}},
	{
		name: "protobuf", updates: 3,
		flags: []string{
			"--map", "name=json.owner.iban", "--map", "time=json.booked_at", "--map", "currency=json.money?.currency_code",
			"--map", `amount={"CREDIT": 1, "DEBIT": -1}[json.direction] * (json.exact ?? json.money.value) - json.fee_minor / 100`,
		},
		want: map[string]string{"DE89": `{"count":3,"balance":69.6,"time":"2024-05-02T09:00:00Z","currency":"EUR"}`},
	},
	{name: "json", updates: 2, want: map[string]string{"Ada": `{"count":2,"balance":0.3,"time":"2024-05-02T09:00:00Z"}`}},
}

func TestConfluentsSerializersCountExactly(t *testing.T) {
	testkit.NeedRealKafka(t)
	install := exec.Command(testkit.Path("test/serializers/install.sh"))
	install.Stderr = os.Stderr
	printed, err := install.Output()
	testkit.Must(t, err)
	tools := strings.TrimSpace(string(printed))
	registry := startRegistry(t, filepath.Join(tools, "registry.jar"))

	for _, format := range formats {
		t.Run(format.name, func(t *testing.T) {
			b, group := testkit.RealBroker(t), testkit.Name(t)
			input, output := b.Topic(2), group+"-out"
			send := exec.Command(filepath.Join(tools, "python/bin/python"), testkit.Path("test/serializers/testdata/send.py"), format.name, b.Addr, registry, input)
			testkit.StartCommand(t, send).WantExit(0)

			job := []string{"--bootstrap-server", b.Addr, "--input-topic", input, "--output-topic", output, "--group", group}
			balancer := testkit.Start(t, "balancer", slices.Concat([]string{"run"}, job, format.flags,
				[]string{"--schema-registry", registry, "--state-dir", t.TempDir(), "--listen", testkit.FreeAddr(t)})...)
			balancer.Eventually(func() error { return b.CaughtUp(group, input) })
			b.Await(output, format.updates)
			if got := b.Table(output); !maps.Equal(got, format.want) {
				t.Errorf("got  %v\nwant %v", got, format.want)
			}
			if letters := b.Read(group + "-dead-letters"); len(letters) > 0 {
				t.Errorf("a dead letter: %s", testkit.Header(letters[0], "detail"))
			}
			testkit.Run(t, "balancer", append([]string{"verify"}, job...)...).WantExit(0)
		})
	}
}

// startRegistry returns the URL of Apicurio's copy of Confluent's API.
func startRegistry(t *testing.T, jar string) string {
	address := testkit.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	registry := testkit.StartCommand(t, exec.Command("java", "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-Dquarkus.http.host="+host, "-Dquarkus.http.port="+port, "-jar", jar))
	url := "http://" + address + "/apis/ccompat/v6"
	registry.Eventually(func() error {
		response, err := http.Get(url + "/subjects")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	return url
}
