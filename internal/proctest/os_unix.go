//go:build unix

package proctest

import (
	"os"
	"syscall"
)

const executableSuffix = ""

var freezeSignal, thawSignal os.Signal = syscall.SIGSTOP, syscall.SIGCONT
