//go:build !unix

package command

import "os/exec"

// runInGroup has no process groups here: a timeout kills the command alone.
func runInGroup(cmd *exec.Cmd) error { return cmd.Run() }
