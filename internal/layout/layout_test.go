// Package layout holds the rules about what may import what.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers are folders, from the bottom up. A package imports only from its own layer and those before it.
var layers = [][]string{
	{"internal/host", "internal/pack", "internal/release", "internal/message", "internal/selector", "internal/body"},
	{"persistence"},
	{"actors"},
	{"supervisor"},
	{"connectors"},
	{"internal"},
	{"sim", "interop", "examples"},
	{"cmd"},
}

// confined are libraries that only some folders may know of.
var confined = map[string][]string{
	"github.com/mochi-mqtt":             {"connectors/mqtt"},
	"github.com/dgraph-io/badger":       {"persistence/badgerstore"},
	"github.com/asynkron/protoactor-go": {"actors/mail", "supervisor"},
}

var protocols = []string{"connectors/mqtt", "connectors/stomp", "connectors/openwire", "connectors/amqp"}

// within returns the index of the first folder that holds the package, or -1.
func within(folders []string, pkg string) int {
	return slices.IndexFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(folders, pkg) >= 0 })
}

func fault(pkg, imported string) string {
	own, isOwn := strings.CutPrefix(imported, "actormq/")
	from, to := within(protocols, pkg), within(protocols, own)
	switch {
	case layerOf(pkg) < 0:
		return "is in no layer"
	case isOwn && layerOf(own) > layerOf(pkg):
		return "imports from a later layer"
	case isOwn && from >= 0 && to >= 0 && from != to:
		return "imports another protocol"
	case isOwn && from >= 0 && within([]string{"persistence"}, own) >= 0:
		return "reaches past the actors to the store"
	}
	for library, folders := range confined {
		if strings.HasPrefix(imported, library) && within(folders, pkg) < 0 {
			return "imports a library that is confined to " + strings.Join(folders, " and ")
		}
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	root, files := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if slices.Contains([]string{".git", "data", "dist", "tools"}, name) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("../..", name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		for _, spec := range file.Imports {
			if why := fault(path.Dir(name), strings.Trim(spec.Path.Value, `"`)); why != "" {
				t.Errorf("%s %s: %s", name, why, spec.Path.Value)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestTheRulesCatchWhatTheyShould(t *testing.T) {
	for _, bad := range [][2]string{
		{"actors", "actormq/connectors/conn"},
		{"persistence/journal", "actormq/internal/config"},
		{"connectors/stomp", "actormq/connectors/mqtt"},
		{"connectors/amqp", "actormq/persistence"},
		{"sim", "github.com/mochi-mqtt/server/v2/packets"},
		{"stray", "fmt"},
	} {
		if fault(bad[0], bad[1]) == "" {
			t.Errorf("%s may import %s", bad[0], bad[1])
		}
	}
}
