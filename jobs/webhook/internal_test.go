package webhook

import (
	"errors"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirq/weir/jobs"
)

func TestIdleConnectionsCloseOldestFirst(t *testing.T) {
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	var conns [2]*conn
	for i := range conns {
		c, err := net.DialTCP("tcp", nil, socket.Addr().(*net.TCPAddr))
		if err != nil {
			t.Fatal(err)
		}
		conns[i] = newConn(c)
	}
	closed := func(c *conn) bool { return errors.Is(c.socket.SetNoDelay(true), net.ErrClosed) }
	synctest.Test(t, func(t *testing.T) {
		var p pool
		p.put(conns[0])
		time.Sleep(idleTimeout / 2)
		p.put(conns[1])
		for _, want := range [][2]bool{{true, false}, {true, true}} {
			time.Sleep(idleTimeout / 2)
			synctest.Wait()
			if got := [2]bool{closed(conns[0]), closed(conns[1])}; got != want {
				t.Errorf("closed: got %v, want %v", got, want)
			}
		}
		if p.pop() != nil {
			t.Error("a closed connection is still in the pool")
		}
	})
}

func TestRetryAfterWithNoDateCountsFromNow(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	if wait, valid := retryAfter(http.Header{"Retry-After": {"Tue, 01 Jan 2030 00:00:09 GMT"}}, now); wait != 9*time.Second || !valid {
		t.Errorf("got %v, %v", wait, valid)
	}
}

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"", "0", "120", "-1", "1.5", "18446744073709551616", "Fri, 31 Dec 9999 23:59:59 GMT", "Sun Nov  6 08:49:37 1994"} {
		f.Add(seed, "Sun, 06 Nov 1994 08:49:37 GMT")
	}
	f.Fuzz(func(t *testing.T, text, date string) {
		wait, valid := retryAfter(http.Header{"Retry-After": {text}, "Date": {date}}, time.Now())
		if wait < 0 || wait > jobs.MaxDelay || !valid && wait != 0 {
			t.Errorf("got %v, %v", wait, valid)
		}
	})
}
