package proctest

import "os"

const executableSuffix = ".exe"

// Windows has no signals that freeze a process.
var freezeSignal, thawSignal os.Signal
