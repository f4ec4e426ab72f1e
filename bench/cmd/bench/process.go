package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/procfs"
)

type process struct {
	command *exec.Cmd
	mayExit atomic.Bool
	exited  chan struct{}
}

// start runs a command with its output in the trial's log. Unless it mayExit, doing so ends the trial.
func (t *trial) start(command *exec.Cmd, mayExit bool) (*process, error) {
	log, err := os.OpenFile(t.logFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Stderr = log
	if command.Stdout == nil {
		command.Stdout = log
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{command: command, exited: make(chan struct{})}
	p.mayExit.Store(mayExit)
	t.processes = append(t.processes, p)
	go func() {
		if _ = command.Wait(); !p.mayExit.Load() {
			t.abort(fmt.Errorf("the program ended by itself (%v)", command.ProcessState))
		}
		close(p.exited)
	}()
	return p, nil
}

func (p *process) stop(signal syscall.Signal) {
	p.mayExit.Store(true)
	_ = p.command.Process.Signal(signal) // fails only if it has exited
	<-p.exited
}

// usage is in seconds and in MB of resident memory. The heap is all memory that is no mapped file.
type usage struct{ cpu, peak, heap, mapped float64 }

// usage sums up what the trial's processes have used so far.
func (t *trial) usage() (sum usage, err error) {
	const megabyte = 1 << 20
	for _, p := range t.processes {
		proc, err := procfs.NewProc(p.command.Process.Pid)
		if err != nil {
			return sum, err
		}
		stat, statErr := proc.Stat()
		status, statusErr := proc.NewStatus()
		if err := errors.Join(statErr, statusErr); err != nil {
			return sum, err
		}
		sum.cpu += stat.CPUTime()
		sum.peak += float64(status.VmHWM) / megabyte
		sum.heap += float64(status.RssAnon) / megabyte
		sum.mapped += float64(status.RssFile+status.RssShmem) / megabyte
	}
	return sum, nil
}
