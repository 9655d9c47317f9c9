package console

import (
	"io/fs"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"actormq/internal/server/config"
)

func TestEveryKeyOfAGroupAndAUserIsInAForm(t *testing.T) {
	var forms []byte
	names, _ := fs.Glob(files, "static/settings/*.js") // the pattern is valid
	for _, name := range names {
		text, err := files.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		forms = append(forms, text...)
	}
	var visit func(path string, of reflect.Type)
	visit = func(path string, of reflect.Type) {
		switch of.Kind() {
		case reflect.Slice, reflect.Map:
			visit(path, of.Elem())
		case reflect.Struct:
			for _, field := range reflect.VisibleFields(of) {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if key == "" || key == "-" || key == "suspended" { // that has buttons
					continue
				}
				if !regexp.MustCompile("[\".]" + key + "[\".`]").Match(forms) {
					t.Errorf("no form has %s.%s", path, key)
				}
				visit(path+"."+key, field.Type)
			}
		}
	}
	visit("group", reflect.TypeFor[config.Group]())
	visit("user", reflect.TypeFor[config.User]())
}
