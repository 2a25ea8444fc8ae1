package auth

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

var crossOrigin http.CrossOriginProtection

// CheckBrowser refuses what a page from another site could make a browser send
// to an API that has no tokens: a write across origins and, on a loopback
// listener, any request under a name that the page's owner points at 127.0.0.1.
func CheckBrowser(r *http.Request, loopback bool) error {
	if loopback && !namesLoopback(r.Host) {
		return fmt.Errorf("the Host %.80q is not this machine, and the API has no tokens: call it as localhost or 127.0.0.1, or configure tokens to put it behind a proxy", r.Host)
	}
	if err := crossOrigin.Check(r); err != nil {
		return fmt.Errorf("%w: pages of other sites may not call this API, so call it from a server", err)
	}
	return nil
}

func namesLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	// Only clients older than HTTP/1.1, which no browser is, send no Host.
	if host == "" || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") {
		return true
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback()
}
