package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"bankbalance/bench/internal/rig"
)

type program string

const (
	product program = "product"
	rival   program = "peer"
)

// A trial is one run of one program on a workload.
type trial struct {
	workload
	session   *session
	program   program
	dir       string
	run       *rig.Run
	processes []*process
	addresses []string
	abort     context.CancelCauseFunc
	cleanups  []func(context.Context) error
}

// try runs a trial, and leaves nothing of it behind. A failure comes with the end of the program's log.
func (s *session) try(ctx context.Context, w workload, p program) (got sample, err error) {
	t := &trial{workload: w, session: s, program: p}
	if t.dir, err = os.MkdirTemp(s.dir, w.name); err != nil {
		return got, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, errors.New("time is up"))
	defer cancel()
	ctx, t.abort = context.WithCancelCause(ctx)
	got, err = w.trial(ctx, t)
	t.stop(syscall.SIGKILL)
	if text, _ := os.ReadFile(t.logFile()); err != nil {
		err = fmt.Errorf("%w\n%s", err, text[max(0, len(text)-2000):])
	}
	for _, cleanup := range slices.Backward(t.cleanups) {
		err = errors.Join(err, cleanup(ctx))
	}
	return got, errors.Join(err, os.RemoveAll(t.dir))
}

func (t *trial) logFile() string { return filepath.Join(t.dir, "log") }

func (t *trial) stateDir() string { return filepath.Join(t.dir, "state") }

// useBacklog sets the trial's run up on the workload's input.
func (t *trial) useBacklog(ctx context.Context) error {
	feed, err := t.session.loaded(ctx, t.workload)
	if err != nil {
		return err
	}
	return t.use(ctx, feed)
}

// startWarm starts the program on an input of its own, and waits until it has opened every account.
func (t *trial) startWarm(ctx context.Context) error {
	feed, err := t.session.newFeed(ctx, t.workload)
	if err != nil {
		return err
	}
	t.cleanups = append(t.cleanups, feed.Close)
	if err := errors.Join(t.use(ctx, feed), feed.Load(ctx, t.input.Keys)); err != nil {
		return err
	}
	return t.startAndCatchUp(ctx)
}

func (t *trial) use(ctx context.Context, feed *rig.Feed) (err error) {
	t.run, err = feed.NewRun(ctx, t.job)
	t.cleanups = append(t.cleanups, t.run.Close)
	return err
}

// startInstances starts the job. An instance that exits by itself ends the trial's context.
func (t *trial) startInstances(ctx context.Context) error {
	t.addresses = nil
	for i := range t.instances {
		address, err := freeAddress()
		if err != nil {
			return err
		}
		t.addresses = append(t.addresses, address)
		instance := rig.Instance{Brokers: t.session.brokers, Registry: t.session.registry, StateDir: filepath.Join(t.stateDir(), strconv.Itoa(i)), Listen: address}
		command := t.productCommand(ctx, "balancer", t.run.BalancerArgs(instance)...)
		if t.program == rival {
			command = exec.CommandContext(ctx, peerScript, t.peer.settings...)
			command.Env = append(os.Environ(), t.run.PeerEnv(t.peer.topology, instance)...)
		}
		if _, err := t.start(command, false); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) startAndCatchUp(ctx context.Context) error {
	if err := t.startInstances(ctx); err != nil {
		return err
	}
	return t.run.CatchUp(ctx)
}

func (t *trial) productCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(t.session.bin, name), args...)
}

func (t *trial) stop(signal syscall.Signal) {
	for _, p := range t.processes {
		p.stop(signal)
	}
	t.processes = nil
}

// check audits the results, and stops the instances.
func (t *trial) check(ctx context.Context) error {
	return t.run.Check(ctx, t.addresses, func() { t.stop(syscall.SIGTERM) })
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
