// Package session keeps the console's sessions, in memory. Each node of a cluster has all of them: two copies of
// a session merge in any order to the same result, in which an end wins. So no log-in or log-out needs a majority.
package session

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"actormq/internal/server/config"
	"actormq/persistence"
)

// Session is one log-in. Its times are in epoch ms.
type Session struct {
	// ID is the hash of the token, which only the browser has.
	ID      string              `json:"id"`
	Name    string              `json:"name"`
	Role    config.Role         `json:"role"`
	Group   string              `json:"group,omitempty"`
	GroupID persistence.GroupID `json:"group_id,omitempty"`
	ByOIDC  bool                `json:"by_oidc,omitempty"`
	// Basis is a hash of what admitted it: the stored password, or the provider's settings.
	Basis      string `json:"basis"`
	CookiePath string `json:"cookie_path"`

	Began   int64 `json:"began"`
	Expires int64 `json:"expires"`
	// Active is when its operator last did something.
	Active int64 `json:"active"`
	// Ended says why it has. It is then kept until it expires, so that no other node's copy brings it back.
	Ended string `json:"ended,omitempty"`
}

// NewToken returns a token, and its session's ID.
func NewToken() (token, id string) {
	token = rand.Text()
	return token, IDOf(token)
}

// IDOf returns the ID of a token's session.
func IDOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

const (
	// Most is how many sessions are kept, ended ones included.
	Most = 10_000
	// keptMillis is how long a session outlasts its expiry, so that its tab can be told why it has ended.
	keptMillis = 60_000
)

// Table is safe for concurrent use. The zero value is empty.
type Table struct {
	mu      sync.Mutex
	rows    map[string]*row
	version uint64
}

type row struct {
	Session
	version uint64 // the table's, when the row last changed
	upheld  bool   // by this node's Review, at some time
}

// Get returns a session, ended or not.
func (t *Table) Get(id string) (Session, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.rows[id]; r != nil {
		return r.Session, true
	}
	return Session{}, false
}

// Merge adds sessions, or what is new about them: a later activity, or an end.
func (t *Table) Merge(now int64, sessions ...Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows = map[string]*row{}
	}
	for _, s := range sessions {
		switch r := t.rows[s.ID]; {
		case now > s.Expires+keptMillis:
		case r == nil:
			if len(t.rows) >= Most {
				t.evict()
			}
			t.rows[s.ID] = &row{Session: s}
			t.changed(t.rows[s.ID])
		case r.Ended == "" && (s.Ended != "" || s.Active > r.Active):
			r.Active, r.Ended = max(r.Active, s.Active), s.Ended
			t.changed(r)
		}
	}
}

// Begin adds a session that this node has admitted, and so upholds.
func (t *Table) Begin(s Session) {
	t.Merge(s.Began, s)
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.rows[s.ID]; r != nil {
		r.upheld = true
	}
}

func (t *Table) changed(r *row) {
	t.version++
	r.version = t.version
}

// evict drops a session of the login with the most, in the group with the most, so that a flood of log-ins ends only its own.
func (t *Table) evict() {
	ofGroup, ofLogin := map[string]int{}, map[string]int{}
	for _, r := range t.rows {
		ofGroup[r.Group]++
		ofLogin[r.Name]++
	}
	var first *row
	for _, r := range t.rows {
		if first == nil || cmp.Or(ofGroup[first.Group]-ofGroup[r.Group], ofLogin[first.Name]-ofLogin[r.Name], cmp.Compare(r.Began, first.Began)) < 0 {
			first = r
		}
	}
	delete(t.rows, first.ID)
}

// Since returns the sessions that have changed after a version, and the present one.
func (t *Table) Since(version uint64) (changed []Session, now uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.rows {
		if r.version > version {
			changed = append(changed, r.Session)
		}
	}
	return changed, t.version
}

// Review ends the sessions that judge gives a reason for, and returns them. It spares those that judge has never upheld: a node that
// has yet to learn of a new user must refuse its session, but not end it on the nodes that know better.
func (t *Table) Review(now int64, judge func(Session) (reason string)) (ended []Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, r := range t.rows {
		if now > r.Expires+keptMillis {
			delete(t.rows, id)
		} else if r.Ended != "" {
			continue
		} else if reason := judge(r.Session); reason == "" {
			r.upheld = true
		} else if r.upheld {
			r.Ended = reason
			t.changed(r)
			ended = append(ended, r.Session)
		}
	}
	return ended
}
