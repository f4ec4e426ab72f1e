package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

// A service is one of the compose file's, as `docker-compose config` spells it.
type service struct {
	Image       string
	Build       *struct{ Dockerfile string }
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Target    int
		Published string
	}
	Volumes []struct {
		Type, Source, Target string
		ReadOnly             bool `json:"read_only"`
	}
}

func composeConfig(t *testing.T, token string) map[string]service {
	t.Helper()
	var config struct{ Services map[string]service }
	compose := command(testkit.Path("."), []string{"BALANCER_API_TOKEN=" + token}, "docker-compose", "config", "--format", "json")
	testkit.Must(t, json.Unmarshal([]byte(output(t, compose)), &config))
	return config.Services
}

// A stack runs the compose file's services as processes, with their own commands and variables. Each service's
// ports become free ones on loopback, and its volumes folders, so a wrong name or port leads nowhere.
type stack struct {
	t            *testing.T
	services     map[string]service
	bin, volumes string
	addresses    map[string]string // by SERVICE:PORT
}

func newStack(t *testing.T, services map[string]service, bin string) *stack {
	return &stack{t, services, bin, t.TempDir(), map[string]string{}}
}

var hostAndPort = regexp.MustCompile(`([\w.-]*):(\d{4,5})\b`)

// rewrite translates the addresses and paths in a service's setting.
func (s *stack) rewrite(name, setting string) string {
	for _, v := range s.services[name].Volumes {
		folder := v.Source
		if v.Type == "volume" {
			folder = filepath.Join(s.volumes, v.Source)
		}
		if rest, inside := strings.CutPrefix(setting, v.Target); inside {
			return folder + rest
		}
	}
	return hostAndPort.ReplaceAllStringFunc(setting, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		if slices.Contains([]string{"", "0.0.0.0", "127.0.0.1", "localhost"}, host) {
			host = name
		}
		key := host + ":" + port
		if s.addresses[key] == "" {
			s.addresses[key] = testkit.FreeAddr(s.t)
		}
		return s.addresses[key]
	})
}

// published is where the host reaches a service.
func (s *stack) published(name string) string {
	return s.rewrite(name, fmt.Sprint(":", s.services[name].Ports[0].Target))
}

// env is a service's variables, over those of its image.
func (s *stack) env(name string) (env []string) {
	variables := map[string]string{}
	if build := s.services[name].Build; build != nil {
		for _, line := range regexp.MustCompile(`(?m)^ENV (\w+)=(\S+)$`).FindAllStringSubmatch(read(s.t, build.Dockerfile), -1) {
			variables[line[1]] = line[2]
		}
	}
	maps.Copy(variables, s.services[name].Environment)
	for variable, value := range variables {
		env = append(env, variable+"="+s.rewrite(name, value))
	}
	return env
}

// program prepares one of the image's programs as it would run in a service's container.
func (s *stack) program(name string, args ...string) *exec.Cmd {
	c := exec.Command(filepath.Join(s.bin, args[0]), args[1:]...)
	c.Dir, c.Env = s.t.TempDir(), s.env(name)
	return c
}

// healthTarget is the URL or address that a service's health check asks.
func (s *stack) healthTarget(name string) string {
	test := s.services[name].Healthcheck.Test
	return s.rewrite(name, test[len(test)-1])
}

func (s *stack) start(name string) *testkit.Process {
	p := testkit.StartCommand(s.t, s.program(name, s.services[name].Command...))
	if s.services[name].Healthcheck.Test != nil {
		awaitOK(p, s.healthTarget(name))
	}
	return p
}

// startKafka does what the image's entry point does: Kafka's own wrapper turns the variables into a configuration.
func (s *stack) startKafka() {
	env := append(s.env("kafka"), "KAFKA_VERSION="+find(s.t, `:(.+)`, s.services["kafka"].Image))
	java := func(args ...string) *exec.Cmd {
		return command(s.t.TempDir(), env, append([]string{testkit.Path("scripts/kafka.sh"), "java"}, args...)...)
	}
	setup, final := java("kafka.docker.KafkaDockerWrapper", "setup"), s.t.TempDir()
	setup.Args = append(setup.Args, "--default-configs-dir", s.t.TempDir(), "--mounted-configs-dir", s.t.TempDir(), "--final-configs-dir", final)
	output(s.t, setup)
	broker := testkit.StartCommand(s.t, java("-Xmx384m", "kafka.Kafka", filepath.Join(final, "server.properties")))
	broker.Eventually(func() error {
		return java("org.apache.kafka.tools.BrokerApiVersionsCommand", "--bootstrap-server", s.healthTarget("kafka")).Run()
	})
}

func (s *stack) startPrometheus() *testkit.Process {
	dir := s.t.TempDir()
	testkit.Must(s.t, os.CopyFS(dir, os.DirFS(s.rewrite("prometheus", "/etc/prometheus"))))
	file := filepath.Join(dir, "prometheus.yml")
	config, err := os.ReadFile(file)
	testkit.Must(s.t, err)
	config = regexp.MustCompile(`_interval: \S+`).ReplaceAll(config, []byte("_interval: 1s"))
	testkit.Must(s.t, os.WriteFile(file, []byte(s.rewrite("prometheus", string(config))), 0o600))
	p := testkit.StartCommand(s.t, command(dir, nil, "prometheus", "--config.file", file,
		"--storage.tsdb.path", s.rewrite("prometheus", "/prometheus"), "--web.listen-address", s.rewrite("prometheus", ":9090")))
	awaitOK(p, s.healthTarget("prometheus"))
	return p
}
