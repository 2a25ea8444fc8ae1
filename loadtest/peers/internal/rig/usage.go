package rig

import (
	"time"

	"github.com/prometheus/procfs"

	"github.com/weirq/weir/internal/proctest"
)

// MiB is the unit of figures about memory and disk.
const MiB = 1 << 20

// Usage is what some processes take of the machine, in all.
type Usage struct {
	CPU                  time.Duration
	ResidentMiB, PeakMiB float64
}

// UsageOf reads the usage of running processes.
func UsageOf(processes ...*proctest.Process) (Usage, error) {
	var u Usage
	for _, p := range processes {
		proc, err := procfs.NewProc(p.PID())
		if err != nil {
			return u, err
		}
		stat, err := proc.Stat()
		if err != nil {
			return u, err
		}
		status, err := proc.NewStatus()
		if err != nil {
			return u, err
		}
		u.CPU += time.Duration(stat.CPUTime() * float64(time.Second))
		u.ResidentMiB += float64(status.VmRSS) / MiB
		u.PeakMiB += float64(status.VmHWM) / MiB
	}
	return u, nil
}
