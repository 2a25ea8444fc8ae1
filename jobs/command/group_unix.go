//go:build unix

package command

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runInGroup gives cmd a process group of its own. A timeout then reaches its
// children too, and Ctrl-C at the worker's terminal does not reach it at all.
func runInGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// The kernel takes the starting thread for the parent, so that thread must outlive the command.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	dieWithParent(cmd.SysProcAttr)
	return cmd.Run()
}
