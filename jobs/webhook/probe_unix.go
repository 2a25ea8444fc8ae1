//go:build unix

package webhook

import (
	"errors"
	"net"
	"syscall"
)

const canProbe = true

// isQuiet reports, without waiting, whether the peer has neither closed an idle socket nor written to it.
func isQuiet(socket *net.TCPConn) (quiet bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet && err == nil
}
