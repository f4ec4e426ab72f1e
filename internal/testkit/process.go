package testkit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a running program. When the test ends it is killed; a data race that it reported fails
// the test, and a failed test shows its output.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr lockedBuffer
	exited         chan struct{}
}

// Command prepares "balancer" or "producer" for StartCommand. It runs in an empty folder that is
// also its home, and without the caller's BALANCER_ and PRODUCER_ variables.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command(Binary(t, program), args...)
	command.Dir = t.TempDir()
	command.Env = []string{"HOME=" + command.Dir, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	return command
}

// Start starts "balancer" or "producer".
func Start(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	return StartCommand(t, Command(t, program, args...))
}

// Run runs "balancer" or "producer" to its end, whatever its exit code.
func Run(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	p := Start(t, program, args...)
	p.Wait()
	return p
}

// StartCommand starts any command. It keeps the standard output, unless the command has a place for that.
func StartCommand(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = cmp.Or[io.Writer](command.Stdout, &p.stdout), &p.stderr
	endWithParent(command)
	Must(t, command.Start())
	go func() {
		_ = command.Wait() // Wait reads the outcome from ProcessState.
		close(p.exited)
	}()
	t.Cleanup(p.finish)
	return p
}

func (p *Process) finish() {
	p.Kill()
	if strings.Contains(p.Stderr(), "WARNING: DATA RACE") {
		p.t.Errorf("%v has a data race", p)
	}
	if p.t.Failed() {
		p.t.Logf("%v %s\n%v\n%s%s", p, strings.Join(p.command.Args[1:], " "), p.command.ProcessState,
			abridge(p.Stdout()), abridge(p.Stderr()))
	}
}

func abridge(output string) string {
	const kept = 6000
	if len(output) <= 2*kept {
		return output
	}
	return output[:kept] + "\n[…]\n" + output[len(output)-kept:]
}

func (p *Process) String() string {
	return fmt.Sprintf("%s[%d]", filepath.Base(p.command.Path), p.Pid())
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.command.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Running reports whether the process has not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited. Any goroutine may call it.
func (p *Process) Signal(signal syscall.Signal) {
	if err := p.command.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("signalling %v: %v", p, err)
	}
}

// Kill ends the process with SIGKILL. Any goroutine may call it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop sends SIGTERM, and fails the test unless the process then exits with code 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
}

// Wait waits for the process to exit, and returns its exit code, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%v still runs after %v", p, Patience)
	}
	return p.command.ProcessState.ExitCode()
}

// WantExit waits for the process to exit with the code, and with each of the texts on standard error.
func (p *Process) WantExit(code int, texts ...string) {
	p.t.Helper()
	if got := p.Wait(); got != code || !containsAll(p.Stderr(), texts) {
		p.t.Fatalf("%v exited with code %d, want %d and %q on standard error", p, got, code, texts)
	}
}

// Eventually is the function of that name, but fails at once if the process exits.
func (p *Process) Eventually(check func() error) {
	p.t.Helper()
	Eventually(p.t, func() error {
		p.t.Helper()
		running := p.Running()
		err := check()
		if err != nil && !running {
			p.t.Fatalf("%v has exited: %v", p, err)
		}
		return err
	})
}

// AwaitOutput waits until the process has written the text, to either stream.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Eventually(func() error {
		if !strings.Contains(p.Stdout()+p.Stderr(), text) {
			return fmt.Errorf("%v has not written %q", p, text)
		}
		return nil
	})
}

type lockedBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}
