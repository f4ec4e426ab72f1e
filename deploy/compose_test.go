package deploy

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

func TestComposeFileIsSafeToRun(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	services := composeConfig(t, "")
	for name, s := range services {
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes port %d beyond loopback", name, port.Target)
			}
		}
		for dependency, wait := range s.DependsOn {
			if wait.Condition == "service_healthy" && services[dependency].Healthcheck.Test == nil {
				t.Errorf("%s waits for the health of %s, which has no check", name, dependency)
			}
		}
		for _, v := range s.Volumes {
			if _, err := os.Stat(v.Source); v.Type == "bind" && (err != nil || !v.ReadOnly) {
				t.Errorf("%s mounts %s, which must exist and be read-only: %v", name, v.Source, err)
			}
		}
	}
	if token := services["balancer"].Environment["BALANCER_API_TOKEN"]; token != "" {
		t.Error("a token is committed")
	}
	kafka := services["kafka"]
	if port := kafka.Ports[0]; !strings.Contains(kafka.Environment["KAFKA_ADVERTISED_LISTENERS"], "HOST://"+port.HostIP+":"+port.Published) {
		t.Error("Kafka does not advertise the port that it publishes")
	}
	version := find(t, `apache/kafka:\$\{KAFKA_VERSION:-([\d.]+)\}`, read(t, "docker-compose.yml"))
	if !strings.Contains(read(t, "internal/testkit/cluster.go"), `"`+version+`"`) {
		t.Errorf("the broker is Kafka %s, which is not the one that the tests restart alone", version)
	}
}

func TestImageIsBuiltWithTheModulesGoAndRunsAsNonRoot(t *testing.T) {
	t.Parallel()
	dockerfile := read(t, "deploy/Dockerfile")
	if image, module := find(t, `FROM golang:([\d.]+)`, dockerfile), find(t, `\ngo (\d+\.\d+)`, read(t, "go.mod")); image != module {
		t.Errorf("the image has Go %s, and go.mod asks for %s", image, module)
	}
	if user := find(t, `\nUSER (\d+)`, dockerfile); user == "0" || !strings.Contains(dockerfile, "-o "+user) {
		t.Errorf("user %s must not be root, and must own the state folder", user)
	}
}

// buildImage runs the Dockerfile's build command on what .dockerignore lets through, and returns the programs' folder.
func buildImage(t *testing.T) string {
	t.Helper()
	context := t.TempDir()
	for _, kept := range regexp.MustCompile(`(?m)^!(.+)$`).FindAllStringSubmatch(read(t, ".dockerignore"), -1) {
		output(t, command(testkit.Path("."), nil, "cp", "-R", kept[1], context))
	}
	dockerfile := read(t, "deploy/Dockerfile")
	output(t, command(context, []string{"VERSION=from-the-image"}, "sh", "-c", find(t, `(?m)^\s+(.*go build.*)$`, dockerfile)))
	return filepath.Join(context, find(t, `COPY --from=build `+find(t, `WORKDIR (\S+)`, dockerfile)+`(\S+)`, dockerfile))
}

func TestComposeStackRunsTheJob(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	const token = "a-token-for-this-test"
	s := newStack(t, composeConfig(t, token), buildImage(t))
	if version := output(t, s.program("balancer", "balancer", "--version")); !strings.Contains(version, "from-the-image") {
		t.Errorf("the image's version is %q", version)
	}
	wantKnownVariables(t, "BALANCER_", output(t, s.program("balancer", "balancer", "run", "--help")), s.env("balancer"))
	wantKnownVariables(t, "PRODUCER_", output(t, s.program("producer", "producer", "generate", "--help")), s.env("producer"))

	s.startKafka()
	prometheus := s.startPrometheus()
	s.start("producer")
	s.start("balancer")
	demo := s.start("demo")
	for _, account := range []string{"naver", "kakao", "line"} {
		demo.AwaitOutput(account + "\t" + `{"count":`)
	}

	t.Run("the host reaches Kafka and the API", func(t *testing.T) {
		verify := s.program("balancer", "balancer", "verify", "--bootstrap-server", s.published("kafka"))
		if report := output(t, verify); !strings.Contains(report, "3 of 3 agree") {
			t.Errorf("verify says: %s", report)
		}
		url := "http://" + s.published("balancer") + "/v1/accounts/kakao"
		if with, without := statusWithToken(t, url, token), statusWithToken(t, url, ""); with != http.StatusOK || without != http.StatusUnauthorized {
			t.Errorf("the API answers %d with the token and %d without", with, without)
		}
	})
	t.Run("the volumes hold the data", func(t *testing.T) {
		for _, name := range []string{"kafka", "balancer"} {
			files, err := os.ReadDir(s.rewrite(name, s.services[name].Volumes[0].Target))
			if !slices.ContainsFunc(files, func(f os.DirEntry) bool { return strings.HasPrefix(f.Name(), "bank-balance") }) {
				t.Errorf("the volume of %s holds %v: %v", name, files, err)
			}
		}
	})
	t.Run("promtool accepts the metrics", func(t *testing.T) {
		for name, variable := range map[string]string{"balancer": "BALANCER_LISTEN", "producer": "PRODUCER_LISTEN"} {
			check := command("", nil, "promtool", "check", "metrics")
			address := find(t, variable+`=(\S+)`, strings.Join(s.env(name), "\n"))
			check.Stdin = strings.NewReader(awaitOK(prometheus, "http://"+address+"/metrics"))
			output(t, check)
		}
	})
	t.Run("Prometheus has what the dashboard and the alerts name", func(t *testing.T) {
		datasource := find(t, `url: (\S+)`, read(t, "deploy/grafana/provisioning/datasources/prometheus.yml"))
		wantQueriesAnswered(t, s.rewrite("grafana", datasource))
	})
}
