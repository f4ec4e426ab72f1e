package simulator

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing/synctest"
	"time"

	"bankbalance/internal/api"
	"bankbalance/internal/kafka"
	"bankbalance/internal/stream"
)

const group = "simulation"

// A machine runs one process of the job after another.
type machine struct {
	name     string
	instance string // the id in its state folder
	folder   string
	backup   string                  // an old copy of the folder, or ""
	process  atomic.Pointer[process] // nil while it is away
}

func (m *machine) address() string { return m.name + ":8080" }

// A process is an engine with its API.
type process struct {
	engine  *stream.Engine
	api     http.Handler
	network *network
	stop    context.CancelFunc
	ended   chan struct{}
	err     error // of Run, once it has ended
}

// start starts a process on the machine. If a trap is given, it is set before the process's first message.
func (s *simulation) start(m *machine, t *trap) {
	slog.Info("SIMULATOR starts "+m.name, "instance", m.instance)
	s.must(os.MkdirAll(filepath.Join(m.folder, group), 0o700))
	s.must(os.WriteFile(filepath.Join(m.folder, group, "instance-id"), []byte(m.instance), 0o600))
	ctx, stop := context.WithCancel(s.t.Context())
	p := &process{network: newNetwork(s.cluster), stop: stop, ended: make(chan struct{})}
	p.network.setTrap(t)
	options := s.options
	options.Kafka = kafka.Config{Brokers: s.cluster.addresses, Dial: p.network.dial}
	options.StateDir, options.Address = m.folder, m.address()
	var err error
	p.engine, err = stream.Open(options)
	s.must(err)
	s.processes.Go(func() {
		defer close(p.ended)
		p.err = p.engine.Run(ctx)
	})
	p.api, err = api.New(api.Options{Engine: p.engine, Job: options.Job, Group: group, Address: m.address(), Token: token, Peers: s})
	s.must(err)
	m.process.Store(p)
}

// stop ends the machine's process as SIGTERM does.
func (s *simulation) stop(m *machine) {
	slog.Info("SIMULATOR stops " + m.name)
	s.wantAllRunning()
	p := m.process.Swap(nil)
	p.stop()
	select {
	case <-p.ended:
	case <-time.After(patience):
		s.t.Fatalf("%s has not stopped after %s", m.name, patience)
	}
	if p.err != nil {
		s.t.Fatalf("%s stopped with an error: %v", m.name, p.err)
	}
}

// kill ends the machine's process as kill -9 does. Goroutines cannot be killed, so the machine
// goes on with a copy of the folder, and the process winds down on the old one without a network.
func (s *simulation) kill(m *machine) {
	const forGood = 1000 * time.Hour
	slog.Info("SIMULATOR kills " + m.name)
	s.wantAllRunning()
	old := m.folder
	m.folder = s.copyOf(old)
	p := m.process.Swap(nil)
	p.network.cut(forGood)
	p.stop()
	s.processes.Go(func() {
		<-p.ended
		_ = os.RemoveAll(old) // or else at the end of the test
	})
}

// copyOf copies a folder at a moment when no engine is writing.
func (s *simulation) copyOf(folder string) string {
	synctest.Wait()
	duplicate := s.newFolder()
	s.must(copyFolder(folder, duplicate))
	return duplicate
}

func (s *simulation) newFolder() string {
	folder, err := os.MkdirTemp(s.folders, "")
	s.must(err)
	return folder
}

func (s *simulation) newInstanceID() string {
	s.instances++
	return fmt.Sprintf("%016x", s.instances)
}

func (s *simulation) present() (present []*machine) {
	for _, m := range s.machines {
		if m.process.Load() != nil {
			present = append(present, m)
		}
	}
	return present
}

// wantAllRunning fails if a process has ended by itself. No fault here is a reason to.
func (s *simulation) wantAllRunning() {
	for _, m := range s.present() {
		p := m.process.Load()
		select {
		case <-p.ended:
			s.t.Fatalf("%s has ended by itself: %v", m.name, p.err)
		default:
		}
	}
}

const token = "the-simulators-token"

// RoundTrip carries a call from one instance's API to another's. It works also while an instance
// is cut off from Kafka, which is when that instance could give an old answer as current.
func (s *simulation) RoundTrip(request *http.Request) (*http.Response, error) {
	for _, m := range s.machines {
		if p := m.process.Load(); p != nil && m.address() == request.URL.Host {
			return p.get(request.URL.RequestURI(), request.Header).Result(), nil
		}
	}
	return nil, syscall.ECONNREFUSED
}

func (p *process) get(path string, header http.Header) *httptest.ResponseRecorder {
	request, recorder := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header = header
	p.api.ServeHTTP(recorder, request)
	return recorder
}
