package config

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// FuzzPatch holds that a patch is refused in one line, or gives settings that are the same after being stored, shown or patched again.
func FuzzPatch(f *testing.F) {
	f.Add([]byte(`{"suspended":"on","quota":{"max_disk":"1.5 GiB","max_message_rate":10},"when_full":"REFUSE","on_denied":"drop","duplicate_window":"1_000"}`))
	f.Add([]byte(`{"policies":[{"queue":"a.>","retry_delay":"1h 30m","max_bytes":4096,"dead_letter_queue":"d"},{"subscriber":"s","abandon_after":"7d"}]}`))
	f.Add([]byte(`{"rules":[{"allow":["read","write"],"mqtt":"a/%u/#"},{"deny":"all","temporary":true}]}`))
	f.Add([]byte(`{"password":"secret","password_hash":null,"role":"read_only"}`))
	f.Fuzz(func(t *testing.T, object []byte) {
		checkPatch[Group](t, object)
		checkPatch[User](t, object)
	})
}

func checkPatch[T Group | User](t *testing.T, object []byte) {
	var patched, loaded, copied T
	if err := Patch(&patched, object); err != nil {
		if strings.Contains(err.Error(), "\n") {
			t.Fatalf("not one line: %q", err)
		}
		return
	}
	stored := must(json.Marshal(patched))
	for how, err := range map[string]error{"loaded": json.Unmarshal(stored, &loaded), "sent back": Patch(&copied, stored), "patched again": Patch(&patched, object)} {
		if err != nil {
			t.Fatalf("%s cannot be %s: %v", stored, how, err)
		}
	}
	for _, again := range []T{loaded, copied, patched} {
		if got := must(json.Marshal(again)); !bytes.Equal(got, stored) {
			t.Fatalf("%s became %s", stored, got)
		}
	}
}

// FuzzUnits holds that sizes and times are never negative, and read back as they are shown.
func FuzzUnits(f *testing.F) {
	for _, text := range []string{"1_024", "1.5 GiB", "3k 1b", "1w 2d 1ns", "0", "0.5µs", "4194303t"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Terms are summed as floats, so a figure beyond 2^53 may be off in its last digits.
		const exact = 1 << 53
		if size, err := ParseSize(text); err == nil && size < exact {
			if again, err := ParseSize(size.String()); size < 0 || again != size || err != nil {
				t.Fatalf("%q is %s, which is read as %s, %v", text, size, again, err)
			}
		}
		var d, again Duration
		if d.UnmarshalText([]byte(text)) == nil && d < exact {
			if err := again.UnmarshalText(must(d.MarshalText())); d < 0 || again != d || err != nil {
				t.Fatalf("%q is %d ns, which is read back as %d, %v", text, d, again, err)
			}
		}
	})
}

// FuzzEncodings holds that a file has the same lines however an editor saved it.
func FuzzEncodings(f *testing.F) {
	f.Add("a: é\n# note\n\n  b: 🚀\n")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r"+byteOrderMark) {
			return
		}
		want, windows := must(splitLines("f", []byte(text))), strings.ReplaceAll(text, "\n", "\r\n")
		for _, saved := range []string{
			windows, byteOrderMark + text,
			must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
			must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)),
		} {
			if got, err := splitLines("f", []byte(saved)); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q has the lines %q, %v; want %q", saved, got, err, want)
			}
		}
	})
}

// FuzzMosquittoFiles holds that every line of an accepted file counts: as a user who can log in, or as a rule that the configuration would accept.
func FuzzMosquittoFiles(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/acl")))
	f.Add(must(os.ReadFile("testdata/passwords")))
	file := filepath.Join(f.TempDir(), "file")
	f.Fuzz(func(t *testing.T, text []byte) {
		write(t, file, string(text))
		lines, _ := splitLines(file, text) // both readers report this error too
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
		if users := map[string]User{}; ReadPasswordFile(file, users) == nil {
			for name, user := range users {
				if len(users) != len(lines) || CheckUserName(name) != nil || user.Hash == "" {
					t.Fatalf("%q gave the users %v", lines, users)
				}
			}
		}
		acl, err := ReadACLFile(file)
		if err != nil {
			return
		}
		rules := acl.Everyone
		for _, own := range acl.ByUser {
			rules = append(rules, own...)
		}
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.EqualFold(strings.Fields(line)[0], "user") })
		var user User
		if err := Patch(&user, must(json.Marshal(User{Rules: rules}))); err != nil || len(user.Rules) != len(lines) {
			t.Fatalf("%q gave the rules %+v: %v", lines, rules, err)
		}
		for i, rule := range rules {
			if rule.Literal = false; !reflect.DeepEqual(user.Rules[i], rule) {
				t.Fatalf("%+v became %+v", rule, user.Rules[i])
			}
		}
	})
}
