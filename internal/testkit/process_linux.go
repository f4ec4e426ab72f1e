package testkit

import (
	"os/exec"
	"syscall"
)

// endWithParent keeps a test binary that times out, and so runs no cleanups, from leaving processes behind.
func endWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
