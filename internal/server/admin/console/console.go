// Package console serves the operator console: static files that the browser runs as they are,
// and that read and change the broker only through its API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed static
var files embed.FS

// policy lets a page load only the console's own files and ask only the broker. With no trusted
// types allowed, the browser refuses every way of turning a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes stands in for the system's table, which on some machines calls scripts plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the console's page at "/", and its files below that. It checks no login.
func Handler() http.Handler { return http.HandlerFunc(serve) }

// Serves reports whether a request reads one of the console's files.
func Serves(r *http.Request) bool {
	file, err := fs.Stat(files, "static"+nameIn(r))
	return err == nil && !file.IsDir() && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}

func nameIn(r *http.Request) string {
	if r.URL.Path == "/" {
		return "/index.html"
	}
	return r.URL.Path
}

func serve(w http.ResponseWriter, r *http.Request) {
	name := nameIn(r)
	content, err := files.ReadFile("static" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "the console's files can only be read", http.StatusMethodNotAllowed)
		return
	}
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// Browsers ask again at each load, so an upgrade never leaves them a mix of old and new files.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
