package activemq

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"actormq/internal/server/config"
	"actormq/internal/server/node"
)

// files is a conf folder.
type files map[string]string

func beans(inside string) string {
	return `<beans xmlns="http://www.springframework.org/schema/beans">` + inside + `</beans>`
}

func broker(attributes, inside string) string {
	return `<broker xmlns="http://activemq.apache.org/schema/core" ` + attributes + `>` + inside + `</broker>`
}

func withPlugins(plugins string) string {
	return broker("", `<plugins>`+plugins+`</plugins>`+connectors("tcp://0.0.0.0:61616"))
}

func connectors(uris ...string) (text string) {
	for _, uri := range uris {
		text += `<transportConnector uri="` + uri + `"/>`
	}
	return `<transportConnectors>` + text + `</transportConnectors>`
}

type result struct {
	t            *testing.T
	yaml, report string
	// loaded is the configuration as the broker has it, and group its default group.
	loaded *config.Config
	group  config.Declared
}

func (f files) write(t *testing.T) (activemqXML string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range f {
		file := filepath.Join("conf", name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return "conf/activemq.xml"
}

// convert takes settings as -DNAME=VALUE, as NAME=VALUE for the environment, or as the name of a harmless plugin.
// It fails the test unless the broker would start on the result without a warning.
func (f files) convert(t *testing.T, settings ...string) result {
	t.Helper()
	environment := map[string]string{}
	options := Options{Properties: map[string]string{}, Getenv: func(name string) string { return environment[name] }}
	for _, setting := range settings {
		if name, value, ok := strings.Cut(setting, "="); !ok {
			options.Harmless = append(options.Harmless, setting)
		} else if property, ok := strings.CutPrefix(name, "-D"); ok {
			options.Properties[property] = value
		} else {
			environment[name] = value
		}
	}
	conversion, err := Convert(f.write(t), options)
	if err != nil {
		t.Fatal(err)
	}
	text, err := conversion.YAML()
	if err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile("broker.yaml", text, 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(nil, func(name string) string { return map[string]string{"ACTORMQ_CONFIG": "broker.yaml"}[name] })
	if err != nil {
		t.Fatal(err)
	}
	r := result{t, string(text), conversion.Report.String(), loaded, loaded.Groups[config.DefaultGroup]}
	ports, err := node.LoadPorts(loaded)
	if err == nil && len(r.group.Users) == 0 {
		err = node.CheckExposure(ports, r.group.Group)
	}
	if warnings := loaded.Warnings(nil); err != nil || len(warnings) > 0 {
		t.Fatalf("%v %v\n%s", err, warnings, text)
	}
	return r
}

func convertXML(t *testing.T, inside string, settings ...string) result {
	t.Helper()
	return files{"activemq.xml": beans(inside)}.convert(t, settings...)
}

// has demands whole lines of the YAML.
func (r result) has(lines ...string) result {
	r.t.Helper()
	for _, line := range lines {
		if !regexp.MustCompile(`(?m)^[ -]*` + regexp.QuoteMeta(line) + `$`).MatchString(r.yaml) {
			r.t.Errorf("no line %s in\n%s", line, r.yaml)
		}
	}
	return r
}

// says demands lines of the report, in which "…" stands for any text.
func (r result) says(lines ...string) result {
	r.t.Helper()
	for _, line := range lines {
		if !regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")).MatchString(r.report) {
			r.t.Errorf("no note %s in\n%s", line, r.report)
		}
	}
	return r
}

func (r result) never(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.yaml+r.report, text) {
			r.t.Errorf("%s stands in\n%s%s", text, r.yaml, r.report)
		}
	}
	return r
}

func (r result) admits(name, password string, roles ...config.RoleName) result {
	r.t.Helper()
	if user := r.group.Users[name]; r.group.Suspended || user.Suspended || !user.Hash.Matches([]byte(password)) || fmt.Sprint(user.Roles) != fmt.Sprint(roles) {
		r.t.Errorf("%s cannot log in with %q and the roles %v:\n%s%s", name, password, roles, r.yaml, r.report)
	}
	return r
}

// isClosed demands that no client can do anything.
func (r result) isClosed() result {
	r.t.Helper()
	g := r.group
	open := g.AllowAnonymous || len(g.Users) == 0
	for _, user := range g.Users {
		open = open || !user.Suspended
	}
	if open && !g.Suspended && (!g.DenyByDefault || len(g.Roles)+len(g.Rules) > 0) {
		r.t.Errorf("the broker is open:\n%s%s", r.yaml, r.report)
	}
	return r
}

func (r result) listensFor(want string) result {
	r.t.Helper()
	ports, _ := node.LoadPorts(r.loaded)
	if got := fmt.Sprint(ports); got != "["+want+"]" {
		r.t.Errorf("it listens for %s, want %s\n%s", got, want, r.report)
	}
	return r
}
