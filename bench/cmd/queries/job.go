package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"bankbalance/bench/internal/rig"
)

// A job is the balance job under test, with its topics and instances.
type job struct {
	options
	cluster   *rig.Cluster
	name, dir string
	instances []*instance
}

type instance struct {
	listen  string
	process *exec.Cmd
}

// produce sends records to the first accounts in turn.
func (j *job) produce(ctx context.Context, accounts, records int) error {
	output, err := exec.CommandContext(ctx, filepath.Join(j.bin, "producer"), "--bootstrap-server", j.brokers, "--topic", j.name+"-in",
		"--accounts", strconv.Itoa(accounts), "--count", strconv.Itoa(records), "--rate", "0").CombinedOutput()
	if err != nil {
		return fmt.Errorf("producer: %w: %s", err, output)
	}
	return nil
}

// The producer's numbered accounts begin after its three named ones.
const firstNumbered = 4

func anyAccount(accounts int) string {
	return "account-" + strconv.Itoa(firstNumbered+rand.IntN(accounts-firstNumbered+1))
}

func (j *job) addInstance(ctx context.Context) (*instance, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	i := &instance{listen: listener.Addr().String()}
	if err := errors.Join(listener.Close(), j.start(i)); err != nil {
		return nil, err
	}
	j.instances = append(j.instances, i)
	return i, nil
}

func (j *job) start(i *instance) error {
	process := exec.Command(filepath.Join(j.bin, "balancer"), "--bootstrap-server", j.brokers, "--group", j.name,
		"--input-topic", j.name+"-in", "--output-topic", j.name+"-out", "--standbys", "1",
		"--state-dir", filepath.Join(j.dir, i.listen), "--listen", i.listen, "--log-level", "warn")
	process.Stderr = os.Stderr
	if err := process.Start(); err != nil {
		return err
	}
	i.process = process
	return nil
}

func (i *instance) stop(signal syscall.Signal) {
	_ = i.process.Process.Signal(signal) // fails only if it has exited
	_ = i.process.Wait()
}

func (j *job) close(ctx context.Context) error {
	for _, i := range j.instances {
		i.stop(syscall.SIGKILL)
	}
	return errors.Join(os.RemoveAll(j.dir), j.cluster.DeleteTopics(ctx, j.name))
}

// An answer has the fields of all routes.
type answer struct {
	Count        int
	Stale, Ready bool
	Owner        string
	Accounts     []struct{ Name string }
	Instances    []struct {
		Records int
		Tasks   []struct {
			State     string
			Remaining int
		}
	}
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}

// read fails on any status but 200.
func (i *instance) read(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+i.listen+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, errors.Join(err, fmt.Errorf("GET %s: %s %s", path, response.Status, body))
	}
	return body, nil
}

func (i *instance) get(ctx context.Context, path string) (a answer, err error) {
	body, err := i.read(ctx, path)
	if err == nil {
		err = json.Unmarshal(body, &a)
	}
	return a, err
}

// awaitWritten waits until Badger has every committed key.
func (i *instance) awaitWritten(ctx context.Context) error {
	return rig.Until(ctx, func() error {
		metrics, err := i.read(ctx, "/metrics")
		if err == nil && !bytes.Contains(metrics, []byte("\nbalancer_cache_unwritten_entries 0\n")) {
			return errors.New("some keys are still unwritten")
		}
		return err
	})
}

func (i *instance) await(ctx context.Context, path string, good func(answer) bool) error {
	return rig.Until(ctx, func() error {
		a, err := i.get(ctx, path)
		if err == nil && !good(a) {
			return fmt.Errorf("GET %s still gives %+v", path, a)
		}
		return err
	})
}

// awaitRecords waits until the job's only instance is ready, and has committed that many records since its start.
func (i *instance) awaitRecords(ctx context.Context, records int) error {
	return i.await(ctx, "/v1/status", func(a answer) bool { return a.Ready && a.Instances[0].Records >= records })
}
