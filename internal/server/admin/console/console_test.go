package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func request(method, path, knownTag string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	if knownTag != "" {
		r.Header.Set("If-None-Match", knownTag)
	}
	Handler().ServeHTTP(w, r)
	return w
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	paths := []string{"/"}
	err := fs.WalkDir(files, "static", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, strings.TrimPrefix(name, "static"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		w := request(http.MethodGet, path, "")
		if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" || w.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: status %d, headers %v", path, w.Code, w.Header())
		}
	}
}

func TestABrowserKeepsOnlyFilesThatHaveNotChanged(t *testing.T) {
	tag := request(http.MethodGet, "/", "").Header().Get("ETag")
	if w := request(http.MethodGet, "/", tag); w.Code != http.StatusNotModified {
		t.Errorf("with the file's own tag: status %d", w.Code)
	}
	if w := request(http.MethodGet, "/icon.svg", tag); w.Code != http.StatusOK {
		t.Errorf("with the tag of other content: status %d", w.Code)
	}
}

func TestOtherRequestsAreRefused(t *testing.T) {
	for _, path := range []string{"/nothing", "/styles", "/styles/", "/../console.go", "/api/v1/nothing"} {
		if w := request(http.MethodGet, path, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d", path, w.Code)
		}
	}
	if w := request(http.MethodPost, "/", ""); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST: status %d", w.Code)
	}
}
