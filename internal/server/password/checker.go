package password

import (
	"crypto/sha256"
	"crypto/subtle"
	"sync/atomic"
)

// Checker checks guesses at one password. Once it has seen the right one, it knows it
// again at almost no cost, so a fleet that reconnects does not wait for the hash.
type Checker struct {
	hash  Hash
	known atomic.Pointer[Fingerprint]
}

// Fingerprint is a quick hash of a password, which is kept in memory only. It is salted
// with the stored hash, so it is the same on every node, and useless once the password is changed.
type Fingerprint [sha256.Size]byte

func (c *Checker) fingerprintOf(password []byte) Fingerprint {
	return sha256.Sum256(append([]byte(c.hash), password...))
}

// NewChecker takes the password itself or its hash. With neither, it
// accepts nothing, and takes as long to say so as any other.
func NewChecker(plain string, hash Hash) *Checker {
	c := &Checker{hash: hash}
	if hash == "" {
		c.hash = decoy
	}
	if plain != "" {
		known := c.fingerprintOf([]byte(plain))
		c.known.Store(&known)
	}
	return c
}

// Remembers is quick. If it reports false, the guess may yet be right.
func (c *Checker) Remembers(guess []byte) bool {
	known, offered := c.known.Load(), c.fingerprintOf(guess)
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
	known := c.fingerprintOf(guess)
	c.known.Store(&known)
	return true
}

// Known returns what another node's Checker can Learn, or nil.
func (c *Checker) Known() *Fingerprint {
	if c.hash == decoy {
		return nil
	}
	return c.known.Load()
}

// Learn spares the Checker the slow hash, which another node has computed.
func (c *Checker) Learn(known Fingerprint) {
	if c.hash != decoy {
		c.known.Store(&known)
	}
}
