// Package version says which build of Weir is running.
package version

import "runtime/debug"

// Stamp is the version of a release build, set with -ldflags -X.
var Stamp string

// String returns Stamp, or else the module version that the Go tool recorded.
func String() string {
	if Stamp != "" {
		return Stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
