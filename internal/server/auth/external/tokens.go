package external

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/golang-jwt/jwt/v5"

	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/config"
)

const maxTokenBytes = 32 << 10

// IsToken reports whether a password has the form of a JWT.
func IsToken(password []byte) bool {
	if bytes.Count(password, []byte(".")) != 2 {
		return false
	}
	header, err := base64.RawURLEncoding.AppendDecode(nil, password[:bytes.IndexByte(password, '.')])
	return err == nil && bytes.HasPrefix(header, []byte("{")) && bytes.Contains(header, []byte(`"alg"`))
}

// Tokens checks a group's JWTs.
type Tokens struct {
	settings  config.JWT
	accepted  []config.Algorithm
	host      host.Host
	parser    *jwt.Parser
	validator *jwt.Validator
	secret    []signingKey // at most one
	public    []signingKey
	published *keySet // nil without a jwks_url
	// workers check with public keys, which is slow enough for one group's storm to delay the others.
	workers workers
}

// signingKey is a key that may have signed a token.
type signingKey struct {
	id, algorithm string           // empty for any
	key           crypto.PublicKey // or a secret's bytes
	trusted       func(*config.Logins) bool
}

func newTokens(settings config.JWT, env Environment) *Tokens {
	if !settings.On() {
		return nil
	}
	t := &Tokens{settings: settings, accepted: settings.Accepted(), host: env.Host, parser: jwt.NewParser(), validator: newValidator(&settings, env.Host)}
	t.workers.idle = max(1, host.ProcessorsOf(env.Host)/2)
	if secret, _ := settings.SecretKey(); len(secret) > 0 { // the keys have been checked
		t.secret = []signingKey{{key: secret, trusted: t.trustedWhile(func(now *config.JWT) bool {
			return now.Secret == settings.Secret && now.SecretBase64 == settings.SecretBase64
		})}}
	}
	keys, _ := settings.PublicKeys()
	for _, key := range keys {
		t.public = append(t.public, signingKey{key: key, trusted: t.trustedWhile(func(now *config.JWT) bool {
			kept, _ := now.PublicKeys()
			return slices.ContainsFunc(kept, key.(interface{ Equal(crypto.PublicKey) bool }).Equal)
		})})
	}
	if settings.JWKSURL != "" {
		t.published = newKeySet(&settings, env, t.trustedWhile(func(now *config.JWT) bool { return now.JWKSURL == settings.JWKSURL }))
	}
	return t
}

// trustedWhile remembers its last verdict, since each connected client asks for it under its group's lock.
func (t *Tokens) trustedWhile(hasKey func(*config.JWT) bool) func(*config.Logins) bool {
	type verdict struct {
		on      *config.Logins
		trusted bool
	}
	var last atomic.Pointer[verdict]
	audience, issuer := t.settings.Audience, t.settings.Issuer
	return func(now *config.Logins) bool {
		v := last.Load()
		if v == nil || v.on != now {
			v = &verdict{now, now.JWT.Audience == audience && now.JWT.Issuer == issuer && hasKey(&now.JWT)}
			last.Store(v)
		}
		return v.trusted
	}
}

// token is one whose signature has yet to be checked.
type token struct {
	method    jwt.SigningMethod
	keyID     string
	signed    string
	signature []byte
	claims    jwt.MapClaims
}

var (
	errMalformed = badLogin("the token is malformed")
	errSignature = badLogin("the token is not signed with a key of this group")
)

func (t *Tokens) parse(text string) (*token, error) {
	if len(text) > maxTokenBytes {
		return nil, badLogin("a token may have %d bytes", maxTokenBytes)
	}
	claims := jwt.MapClaims{}
	parsed, parts, err := t.parser.ParseUnverified(text, claims)
	if err != nil && !errors.Is(err, jwt.ErrTokenUnverifiable) {
		return nil, errMalformed
	}
	switch algorithm, _ := parsed.Header["alg"].(string); {
	case strings.EqualFold(algorithm, "none"):
		return nil, badLogin("the token is unsigned")
	case err != nil || !slices.Contains(t.accepted, config.Algorithm(algorithm)):
		return nil, badLogin("the token's algorithm %.20q is not accepted", algorithm)
	case parsed.Header["crit"] != nil:
		return nil, badLogin("the token demands an extension, and none is supported")
	}
	signature, err := t.parser.DecodeSegment(parts[2])
	if err != nil {
		return nil, errMalformed
	}
	keyID, _ := parsed.Header["kid"].(string)
	return &token{parsed.Method, keyID, text[:strings.LastIndexByte(text, '.')], signature, claims}, nil
}

// signer returns the key that signed the token, or nil. A method takes only keys of its own type.
func (k *token) signer(keys []signingKey) *signingKey {
	for i := range keys {
		key := &keys[i]
		if (key.id == "" || k.keyID == "" || key.id == k.keyID) && (key.algorithm == "" || key.algorithm == k.method.Alg()) &&
			k.method.Verify(k.signed, k.signature, key.key) == nil {
			return key
		}
	}
	return nil
}

// Check finds out whose token it is.
func (t *Tokens) Check(text string, done Answer) {
	token, err := t.parse(text)
	if err != nil {
		done(nil, err)
	} else if _, bySecret := token.method.(*jwt.SigningMethodHMAC); bySecret {
		done(t.grant(token, token.signer(t.secret)))
	} else {
		t.inTurn(done, func() { t.checkPublic(token, done) })
	}
}

func (t *Tokens) inTurn(done Answer, check func()) {
	asked := t.host.Now()
	if !t.workers.submit(func() {
		if t.host.Now().Sub(asked) > maxWait {
			done(nil, conn.ErrBusy)
		} else {
			check()
		}
	}) {
		done(nil, conn.ErrBusy)
	}
}

func (t *Tokens) checkPublic(token *token, done Answer) {
	key := token.signer(t.public)
	if key == nil && t.published != nil {
		key = token.signer(t.published.keys())
	}
	if key != nil || t.published == nil {
		done(t.grant(token, key))
		return
	}
	t.published.fetch(func(fresh []signingKey, err error) { // the issuer may have a new key
		t.inTurn(done, func() {
			if key := token.signer(fresh); key != nil || err == nil {
				done(t.grant(token, key))
			} else {
				done(nil, err)
			}
		})
	})
}
