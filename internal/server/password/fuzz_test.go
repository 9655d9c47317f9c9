package password

import (
	"encoding/base64"
	"errors"
	"regexp"
	"testing"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
)

// FuzzHash holds that a hash is refused in words that do not repeat it, and that no spelling of one lets a wrong password in.
func FuzzHash(f *testing.F) {
	right, salt, encode := []byte("right"), []byte("saltsalt"), base64.StdEncoding.EncodeToString
	bcrypted, err := bcrypt.GenerateFromPassword(right, bcrypt.MinCost)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(bcrypted))
	f.Add("$7$3$" + encode(salt) + "$" + encode(stretch(right, salt, 3)))
	f.Add("$6$" + encode(salt) + "$" + encode(make([]byte, 64)))
	f.Add("$argon2id$v=19$m=8,t=1,p=1$" + encode(salt) + "$" + encode(argon2.IDKey(right, salt, 1, 8, 1, 16)))
	quick := regexp.MustCompile(`^\$(6\$|7\$.{1,3}\$|2[^$]*\$04|argon2id\$v=19\$m=.{1,3},)`)
	f.Fuzz(func(t *testing.T, text string) {
		var h Hash
		err := h.UnmarshalText([]byte(text))
		if err != nil && !errors.Is(err, errFormat) && !errors.Is(err, errCostly) {
			t.Fatalf("%q: %v", text, err)
		}
		if err != nil && h.Matches(right) || quick.MatchString(text) && (h.Matches([]byte("wrong")) || h.Matches(nil)) {
			t.Fatalf("%q lets a password in: %v", text, err)
		}
	})
}
