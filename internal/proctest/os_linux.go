package proctest

import (
	"os"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// dieWithParent covers the ends that skip Close: a panic, a test's timeout, kill -9.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// FillDisk makes the process's every write to a file fail, as on a full disk,
// until it is started again. It does so with a file size limit of zero.
func (p *Process) FillDisk() error {
	if !p.Running() {
		return os.ErrProcessDone
	}
	return unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil)
}

// Memory returns the process's resident bytes.
func (p *Process) Memory() (int64, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return int64(stat.ResidentMemory()), err
}
