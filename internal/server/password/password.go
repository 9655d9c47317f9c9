// Package password makes and checks password hashes.
package password

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
)

// MaxBytes bounds a password.
const MaxBytes = 4096

// iterations weighs a stolen hash against a fleet that logs in all at once: a check takes some 10 ms.
const iterations = 20_000

// The most that one check may cost, since others wait behind it.
const (
	maxIterations  = 1_000_000
	maxBcryptCost  = 13
	maxArgonKiB    = 64 << 10
	maxArgonPasses = 10
)

var (
	errFormat = errors.New("this is not a password hash: expected $7$ or $6$ from mosquitto_passwd or \"broker user hash\", $argon2id$, or bcrypt")
	errCostly = errors.New("this password hash would take too long to check; make it with a lower cost")
)

// Hash is a password in stored form. The empty Hash matches nothing.
type Hash string

// Check says why a password cannot be set.
func Check(password string) error {
	if password == "" || len(password) > MaxBytes {
		return fmt.Errorf("a password has 1 to %d bytes", MaxBytes)
	}
	return nil
}

// New hashes a password with PBKDF2 and SHA-512, in the form that Mosquitto reads too.
func New(password string) Hash {
	salt := make([]byte, 12)
	_, _ = rand.Read(salt) // it never fails
	encode := base64.StdEncoding.EncodeToString
	return Hash(fmt.Sprintf("$7$%d$%s$%s", iterations, encode(salt), encode(stretch([]byte(password), salt, iterations))))
}

// decoy costs as much to check as a Hash from New, and matches nothing.
var decoy = Hash(fmt.Sprintf("$7$%d$%s$%s", iterations, strings.Repeat("A", 16), strings.Repeat("A", 86)))

func stretch(password, salt []byte, iterations int) []byte {
	key, _ := pbkdf2.Key(sha512.New, string(password), salt, iterations, sha512.Size) // nil, which matches nothing, if refused
	return key
}

// UnmarshalText accepts only hashes that can be checked. Its errors do not repeat the text.
func (h *Hash) UnmarshalText(text []byte) error {
	*h = Hash(text)
	_, err := h.checker()
	return err
}

// Matches reports whether the hash was made from the password. It is slow on purpose.
func (h Hash) Matches(password []byte) bool {
	matches, err := h.checker()
	return err == nil && matches(password)
}

func (h Hash) checker() (func(password []byte) bool, error) {
	fields := strings.Split(string(h), "$")
	if len(fields) < 4 || fields[0] != "" {
		return nil, errFormat
	}
	if strings.HasPrefix(fields[1], "2") {
		cost, err := bcrypt.Cost([]byte(h))
		if err != nil {
			return nil, errFormat
		} else if cost > maxBcryptCost {
			return nil, errCostly
		}
		return func(password []byte) bool { return bcrypt.CompareHashAndPassword([]byte(h), password) == nil }, nil
	}
	salt, digest := decode(fields[len(fields)-2]), decode(fields[len(fields)-1])
	if len(salt) == 0 {
		return nil, errFormat
	}
	derive, err := derivation(fields[1], fields[2:len(fields)-2], salt, len(digest))
	return func(password []byte) bool { return subtle.ConstantTimeCompare(derive(password), digest) == 1 }, err
}

func derivation(scheme string, costs []string, salt []byte, size int) (func(password []byte) []byte, error) {
	switch {
	case scheme == "6" && len(costs) == 0 && size == sha512.Size:
		return func(password []byte) []byte {
			sum := sha512.Sum512(slices.Concat(password, salt))
			return sum[:]
		}, nil
	case scheme == "7" && len(costs) == 1 && size == sha512.Size:
		iterations, err := strconv.Atoi(costs[0])
		if err != nil || iterations < 1 {
			return nil, errFormat
		} else if iterations > maxIterations {
			return nil, errCostly
		}
		return func(password []byte) []byte { return stretch(password, salt, iterations) }, nil
	case scheme == "argon2id" && len(costs) == 2 && costs[0] == "v=19" && size >= 16 && size <= 1024:
		var kib, passes uint32
		var lanes uint8
		if _, err := fmt.Sscanf(costs[1], "m=%d,t=%d,p=%d", &kib, &passes, &lanes); err != nil || passes < 1 || lanes < 1 {
			return nil, errFormat
		} else if kib > maxArgonKiB || passes > maxArgonPasses {
			return nil, errCostly
		}
		return func(password []byte) []byte { return argon2.IDKey(password, salt, passes, kib, lanes, uint32(size)) }, nil
	}
	return nil, errFormat
}

func decode(text string) []byte {
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	return raw
}
