package config

import (
	"cmp"
	"crypto/x509/pkix"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Subject is the distinguished name that a user's certificate must have, as Java or OpenSSL write it.
// Empty accepts any certificate that bears the user's name.
type Subject string

// NoCertificate accepts none.
const NoCertificate Subject = "none"

var (
	subjectPart   = regexp.MustCompile(`^\s*([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|((?:[^,+"\\]|\\.)*?))\s*(?:[,+]|$)`)
	subjectEscape = regexp.MustCompile(`\\(.)`)
	subjectTypes  = map[string]string{
		"CN": "2.5.4.3", "SURNAME": "2.5.4.4", "SERIALNUMBER": "2.5.4.5", "C": "2.5.4.6", "L": "2.5.4.7", "ST": "2.5.4.8", "STREET": "2.5.4.9",
		"O": "2.5.4.10", "OU": "2.5.4.11", "T": "2.5.4.12", "GIVENNAME": "2.5.4.42", "EMAILADDRESS": "1.2.840.113549.1.9.1",
		"UID": "0.9.2342.19200300.100.1.1", "DC": "0.9.2342.19200300.100.1.25",
	}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Subject) UnmarshalText(text []byte) error {
	if *s = Subject(text); *s != "" && *s != NoCertificate && s.parts() == nil {
		return fmt.Errorf(`%.200q is neither none nor a subject such as "CN=gateway-17, O=Acme"`, text)
	}
	return nil
}

// parts returns each as OID=VALUE, sorted, or nil if the subject is malformed.
func (s Subject) parts() (parts []string) {
	for rest := string(s); rest != ""; {
		part := subjectPart.FindStringSubmatch(rest)
		if part == nil {
			return nil
		}
		name := strings.ToUpper(part[1])
		parts = append(parts, cmp.Or(subjectTypes[name], strings.TrimPrefix(name, "OID."))+"="+subjectEscape.ReplaceAllString(part[2]+part[3], "$1"))
		rest = rest[len(part[0]):]
	}
	slices.Sort(parts)
	return parts
}

// CommonName returns the subject's CN, or "".
func (s Subject) CommonName() string {
	for _, part := range s.parts() {
		if name, ok := strings.CutPrefix(part, subjectTypes["CN"]+"="); ok {
			return name
		}
	}
	return ""
}

// Accepts reports whether a parsed certificate's subject has the same parts, in any order.
func (s Subject) Accepts(subject pkix.Name) bool {
	if s == "" || s == NoCertificate {
		return s == ""
	}
	var shown []string
	for _, part := range subject.Names {
		shown = append(shown, fmt.Sprintf("%s=%v", part.Type, part.Value))
	}
	slices.Sort(shown)
	return slices.Equal(s.parts(), shown)
}
