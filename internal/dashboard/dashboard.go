// Package dashboard holds the web page for operators. The page is static, has
// no build step, and gets all its data from the public HTTP API.
package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

// AssetPath is where the page looks for its scripts and styles.
const AssetPath = "/assets/"

// policy lets the page load its own files and call its own server, and nothing
// else. Trusted Types, with no policy allowed, make the browser refuse to parse
// any string as HTML, so users' text can only ever be text.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed index.html
	page []byte
	//go:embed assets
	assets embed.FS
)

// The system's table of types is not used: on Windows it can call a script plain text.
var contentTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

// ServePage writes the page with the given status.
func ServePage(w http.ResponseWriter, status int) {
	setHeaders(w.Header(), "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(page) // It fails only if the client has gone.
}

// ServeAsset writes the named file, or writes nothing and returns false if there is none.
func ServeAsset(w http.ResponseWriter, r *http.Request, name string) bool {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return false
	}
	setHeaders(w.Header(), contentTypes[path.Ext(name)])
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return true
}

func setHeaders(h http.Header, contentType string) {
	h.Set("Content-Type", contentType)
	h.Set("Content-Security-Policy", policy)
	h.Set("Cache-Control", "no-cache")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
}
