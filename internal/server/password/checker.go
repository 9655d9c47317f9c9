package password

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"sync/atomic"
)

// Checker checks guesses at one password. Once it has seen the right one, it knows it
// again at almost no cost, so a fleet that reconnects does not wait for the hash.
type Checker struct {
	hash  Hash
	known atomic.Pointer[fingerprint]
}

// fingerprint means nothing outside this process.
type fingerprint [sha256.Size]byte

var pepper = rand.Text()

func fingerprintOf(password []byte) fingerprint {
	return sha256.Sum256(append([]byte(pepper), password...))
}

// NewChecker takes the password itself or its hash. With neither, it
// accepts nothing, and takes as long to say so as any other.
func NewChecker(plain string, hash Hash) *Checker {
	c := &Checker{hash: hash}
	if hash == "" {
		c.hash = decoy
	}
	if plain != "" {
		known := fingerprintOf([]byte(plain))
		c.known.Store(&known)
	}
	return c
}

// Remembers is quick. If it reports false, the guess may yet be right.
func (c *Checker) Remembers(guess []byte) bool {
	known, offered := c.known.Load(), fingerprintOf(guess)
	return known != nil && subtle.ConstantTimeCompare(known[:], offered[:]) == 1
}

// Accepts is slow for any guess that it does not remember.
func (c *Checker) Accepts(guess []byte) bool {
	if c.Remembers(guess) {
		return true
	}
	if !c.hash.Matches(guess) {
		return false
	}
	known := fingerprintOf(guess)
	c.known.Store(&known)
	return true
}
