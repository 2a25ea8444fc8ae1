//go:build !unix

package webhook

import "net"

// With no way to test an idle socket, every delivery goes through net/http.
const canProbe = false

func isQuiet(*net.TCPConn) bool { return false }
