package config

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
)

// JWT lets clients log in with a signed token as their password. The zero value lets in none.
type JWT struct {
	Secret       Confidential `json:"secret,omitempty"`
	SecretBase64 bool         `json:"secret_base64,omitempty"`
	// PublicKey is PEM text. It may be given as a file's name, and is then replaced by what that holds.
	PublicKey   string     `json:"public_key,omitempty"`
	JWKSURL     ServiceURL `json:"jwks_url,omitempty"`
	JWKSRefresh Duration   `json:"jwks_refresh,omitempty"`
	TLS         ClientTLS  `json:"tls,omitzero"`

	Audience      string      `json:"audience,omitempty"`
	Issuer        string      `json:"issuer,omitempty"`
	Algorithms    []Algorithm `json:"algorithms,omitempty"`
	Leeway        Duration    `json:"leeway,omitempty"`
	AllowNoExpiry bool        `json:"allow_no_expiry,omitempty"`

	UserClaim  string `json:"user_claim,omitempty"`
	RolesClaim string `json:"roles_claim,omitempty"`
	RulesClaim string `json:"rules_claim,omitempty"`
}

// On reports whether tokens are taken.
func (j *JWT) On() bool { return j.Secret != "" || j.PublicKey != "" || j.JWKSURL != "" }

// Algorithm is a way to sign a token, as its header names it.
type Algorithm string

var (
	secretAlgorithms = []Algorithm{"HS256", "HS384", "HS512"}
	keyAlgorithms    = []Algorithm{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Algorithm) UnmarshalText(text []byte) error {
	all := slices.Concat(secretAlgorithms, keyAlgorithms)
	i := slices.IndexFunc(all, func(known Algorithm) bool { return strings.EqualFold(string(known), string(text)) })
	if i < 0 {
		return fmt.Errorf("%.80q is not one of %v", text, all)
	}
	*a = all[i]
	return nil
}

// Accepted returns the algorithms that a token may be signed with.
func (j *JWT) Accepted() []Algorithm {
	if j.Algorithms != nil {
		return j.Algorithms
	}
	return j.possible()
}

func (j *JWT) possible() (all []Algorithm) {
	if j.Secret != "" {
		all = append(all, secretAlgorithms...)
	}
	if j.PublicKey != "" || j.JWKSURL != "" {
		all = append(all, keyAlgorithms...)
	}
	return all
}

func (j *JWT) check() error {
	switch {
	case reflect.ValueOf(*j).IsZero():
		return nil
	case !j.On():
		return errors.New("it needs a secret, a public_key or a jwks_url")
	case j.JWKSURL != "" && !j.JWKSURL.is("http", "https"):
		return at("jwks_url", errors.New("expected https://HOST/PATH, or http"))
	case j.TLS != ClientTLS{} && !j.JWKSURL.is("https"):
		return at("tls", errors.New("it is only for a jwks_url that starts with https://"))
	}
	for _, a := range j.Algorithms {
		if !slices.Contains(j.possible(), a) {
			return at("algorithms", fmt.Errorf("%s fits none of the keys: HS256, HS384 and HS512 need a secret, and the others a public_key or a jwks_url", a))
		}
	}
	if j.Secret == Withheld {
		return nil
	}
	_, err := j.SecretKey()
	return at("secret", err)
}

// SecretKey returns the key of the HS algorithms, which is empty if there is none.
func (j *JWT) SecretKey() ([]byte, error) {
	if !j.SecretBase64 {
		return []byte(j.Secret), nil
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(string(j.Secret)))
	if err != nil || len(key) == 0 {
		return nil, errors.New("secret_base64 is set, and this is not base64")
	}
	return key, nil
}

// LeastRSABits is the size below which an RSA key signs no token (RFC 7518, 3.3).
const LeastRSABits = 2048

// PublicKeys reads the keys and certificates in PublicKey.
func (j *JWT) PublicKeys() (keys []crypto.PublicKey, err error) {
	for block, rest := pem.Decode([]byte(j.PublicKey)); block != nil; block, rest = pem.Decode(rest) {
		key, err := publicKeyIn(block)
		if err != nil {
			return nil, err
		}
		switch key := key.(type) {
		case *ecdsa.PublicKey, ed25519.PublicKey:
		case *rsa.PublicKey:
			if key.N.BitLen() < LeastRSABits {
				return nil, fmt.Errorf("an RSA key needs %d bits or more", LeastRSABits)
			}
		default:
			return nil, errors.New("a key must be RSA, ECDSA or Ed25519")
		}
		keys = append(keys, key)
	}
	if keys == nil && j.PublicKey != "" {
		return nil, errors.New("it holds no PEM public key or certificate")
	}
	return keys, nil
}

func publicKeyIn(block *pem.Block) (crypto.PublicKey, error) {
	switch block.Type {
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	}
	return nil, fmt.Errorf("it holds a %.40q; give only public keys or certificates", block.Type)
}

func (j *JWT) namesFile() bool {
	return j.PublicKey != "" && !strings.Contains(j.PublicKey, "-----BEGIN")
}

// readKey puts a file's keys in place of its name, so that every node of a cluster has them.
func (j *JWT) readKey() error {
	if j.namesFile() {
		text, err := os.ReadFile(j.PublicKey)
		if err != nil {
			return At(err, "jwt", "public_key")
		} else if len(bytes.TrimSpace(text)) == 0 {
			return At(fmt.Errorf("%s is empty", j.PublicKey), "jwt", "public_key")
		}
		j.PublicKey = string(text)
	}
	_, err := j.PublicKeys()
	return At(err, "jwt", "public_key")
}
