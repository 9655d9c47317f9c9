package admin

import (
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"actormq/actors"
)

func TestRoutesAreThoseOfTheOpenAPIFile(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err == nil {
		err = doc.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	var described []string
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	s := &Server{Options: Options{Broker: &actors.Broker{Options: actors.Options{DebugFaults: true}}}}
	for _, route := range slices.Concat(s.routes(), s.restRoutes(), jolokiaRoutes()) {
		if i := slices.Index(described, strings.Replace(route.pattern, "...}", "}", 1)); i < 0 {
			t.Errorf("%s is not described", route.pattern)
		} else {
			described = slices.Delete(described, i, i+1)
		}
		method, path, _ := strings.Cut(route.pattern, " ")
		open := strings.HasSuffix(path, "z") || slices.Contains([]string{"/api/v1/login", "/api/v1/logout", "/api/v1/oidc/login", "/api/v1/oidc/callback"}, path)
		if item := doc.Paths.Value(path); (route.access < readers) != open || item != nil && (item.GetOperation(method).Security != nil) != open {
			t.Errorf("%s: the probes and the ways in and out, and only they, need no login", route.pattern)
		}
		least := admins
		if strings.Contains(route.pattern, " "+restPath) {
			least = messengers
		} else if open || strings.HasPrefix(route.pattern, "GET ") || strings.HasPrefix(route.pattern, "POST /api/jolokia") {
			continue
		}
		if route.access < least {
			t.Errorf("%s is open to a read-only operator", route.pattern)
		}
	}
	if len(described) > 0 {
		t.Errorf("described, but not served: %q", described)
	}
}
