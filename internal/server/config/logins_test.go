package config

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMistakesInLoginKeysAreNamed(t *testing.T) {
	const ldap = `{"ldap": {"url": "ldap://h", "user_base": "dc=h", `
	for patch, want := range map[string]string{
		`{"jwt": {"audience": "a"}}`:                            "jwt: it needs a secret",
		`{"jwt": {"secret": "s", "algorithms": "none"}}`:        "is not one of",
		`{"jwt": {"secret": "s", "algorithms": "RS256"}}`:       "fits none of the keys",
		`{"jwt": {"secret": "s!", "secret_base64": true}}`:      "not base64",
		`{"jwt": {"secret": "********"}}`:                       "there is none",
		`{"jwt": {"public_key": "testdata/acl"}}`:               "holds no PEM public key",
		`{"jwt": {"public_key": "testdata/missing"}}`:           "jwt.public_key: open",
		`{"jwt": {"jwks_url": "ldap://h"}}`:                     "jwt.jwks_url: expected https",
		`{"http_auth": {"url": "http://u:hush@h"}}`:             "no login in it",
		`{"http_auth": {"url": "http://h", "timeout": "9s"}}`:   "up to 8s",
		`{"http_auth": {"url": "http://h", "tls": {"ca":"c"}}}`: "only for a url that starts with https",
		ldap + `"bind_dn": "cn=b"}}`:                            "both bind_dn and bind_password",
		ldap + `"user_filter": "(uid={0})"}}`:                   "as (uid=%u) does",
		ldap + `"user_filter": "(&(uid=%u)"}}`:                  "is not an LDAP filter",
	} {
		if err := Patch(new(Group), []byte(patch)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", patch, err, want)
		}
	}
}

func TestLoginSecretsAreWithheldAndKept(t *testing.T) {
	var g Group
	if err := Patch(&g, []byte(`{"jwt": {"secret": "hush", "secret_base64": true, "jwks_url": "https://h/?key=hush"},
		"http_auth": {"url": "http://h/?hush", "headers": {"A": "hush"}, "cache_for": 0},
		"ldap": {"url": "ldap://h", "user_base": "dc=h", "bind_dn": "cn=b", "bind_password": "hush"}}`)); err != nil {
		t.Fatal(err)
	}
	stored, shown := must(json.Marshal(g)), must(json.Marshal(g.Redacted()))
	if strings.Count(string(stored), "hush") != 5 || strings.Contains(string(shown), "hush") {
		t.Errorf("%s is shown as %s", stored, shown)
	}
	var loaded Group
	if err := json.Unmarshal(stored, &loaded); err != nil {
		t.Fatal(err)
	}
	if err := Patch(&loaded, shown); err != nil || string(must(json.Marshal(loaded))) != string(stored) {
		t.Errorf("what is shown, as a patch, gives %+v, %v", loaded, err)
	}
}

func TestAMACAddressIsOneName(t *testing.T) {
	const mac = "00:1a:2B:3c:4d:5e"
	for login, want := range map[string]string{mac: "home " + mac, "aa:" + mac: "aa " + mac, "aa:bb": "aa bb", "g:spiffe://a/b": "g spiffe://a/b"} {
		if group, user := SplitLogin(login, "home"); group+" "+user != want || CheckUserName(user) != nil {
			t.Errorf("%s is the user %s of %s", login, user, group)
		}
	}
}

func TestANamesLengthIsCountedInCharacters(t *testing.T) {
	asBroker := func(name string) error { return new(BrokerName).UnmarshalText([]byte(name)) }
	for most, check := range map[int]func(string) error{64: CheckGroupName, 255: asBroker} {
		if check(strings.Repeat("é", most)) != nil || check(strings.Repeat("e", most+1)) == nil || check("") == nil {
			t.Errorf("the lengths are not 1 to %d", most)
		}
	}
}
