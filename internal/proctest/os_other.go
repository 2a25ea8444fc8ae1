//go:build !linux

package proctest

import (
	"errors"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

// FillDisk needs Linux.
func (p *Process) FillDisk() error { return errors.ErrUnsupported }

// Memory needs Linux.
func (p *Process) Memory() (int64, error) { return 0, errors.ErrUnsupported }
