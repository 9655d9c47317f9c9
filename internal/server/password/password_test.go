package password

import (
	"encoding/base64"
	"strings"
	"testing"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
)

func TestEachSchemeTellsRightFromWrong(t *testing.T) {
	crypted, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	argon := base64.RawStdEncoding.EncodeToString(argon2.IDKey([]byte("secret"), []byte("saltsalt"), 2, 64, 1, 32))
	for hash, right := range map[Hash]string{
		// The first two come from mosquitto_passwd 2.0.11.
		"$7$101$zLy6dX/UV/hDdhcY$w+RqCefDAh6tMO3eVsTKDDRbU+0m9mWDGrWuOSDPZpuMKxjhM5EHVD5tk3ED6t0I3UNWDhglIO76+1fu0d/bcQ==": "wonderland",
		"$6$YzIlhx8KDvIxpUYg$nZcLz+61Itep5CGSmxgu2sHMLZlkRO/74vkoTwTH67DqZ7N7iB/hz1aSOJWGGBQyx9UvhFx05XWC3YYUwIOkvQ==":     "builder",
		Hash("$argon2id$v=19$m=64,t=2,p=1$c2FsdHNhbHQ$" + argon):                                                           "secret",
		Hash(crypted):   "secret",
		New("pässwörd"): "pässwörd",
	} {
		c := NewChecker("", hash)
		if c.Remembers([]byte(right)) || c.Accepts([]byte(right+"x")) || c.Accepts(nil) || !c.Accepts([]byte(right)) {
			t.Errorf("%s is checked wrongly", hash)
		}
		if !c.Remembers([]byte(right)) || c.Remembers([]byte(right+"x")) {
			t.Errorf("%s is remembered wrongly", hash)
		}
	}
}

func TestCheckerWithoutAPasswordAcceptsNothing(t *testing.T) {
	if _, err := decoy.checker(); err != nil || NewChecker("", "").Accepts(nil) {
		t.Fatalf("the decoy gives %v, or accepts the empty password", err)
	}
}

func TestUnusableHashesAreRefusedWithoutBeingRepeated(t *testing.T) {
	digest := strings.Repeat("A", 86)
	for _, text := range []string{
		"hunter2", "$7$101$c2FsdA==$c2hvcnQ=", "$7$0$c2FsdA==$" + digest, "$7$99999999$c2FsdA==$" + digest, "$7$101$$" + digest,
		"$argon2id$v=19$m=9999999,t=1,p=1$c2FsdA$" + digest, "$argon2id$v=19$m=64,t=0,p=1$c2FsdA$" + digest,
		"$2b$31$" + digest[:53], "$5$c2FsdA$" + digest,
	} {
		if err := new(Hash).UnmarshalText([]byte(text)); err == nil || strings.Contains(err.Error(), text) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
