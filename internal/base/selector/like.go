package selector

import "unicode/utf8"

// likePattern holds characters to match, and the two wildcards.
type likePattern []rune

const (
	anyOne rune = -1 - iota // _
	anyRun                  // %
	noEscape
)

// compileLike takes an escape before anything but a wildcard or itself as a plain character, as ActiveMQ does.
func compileLike(source string, escape rune) (pattern likePattern) {
	characters := []rune(source)
	for i := 0; i < len(characters); i++ {
		c := characters[i]
		switch {
		case c == escape && i+1 < len(characters) && isSpecial(characters[i+1], escape):
			i++
			c = characters[i]
		case c == '_':
			c = anyOne
		case c == '%':
			c = anyRun
		}
		pattern = append(pattern, c)
	}
	return pattern
}

func isSpecial(c, escape rune) bool { return c == '_' || c == '%' || c == escape }

// matches goes back only to the latest %, so it takes at most len(p) * len(s) steps.
func (p likePattern) matches(s string) bool {
	next, afterRun, retry := 0, -1, ""
	for s != "" {
		c, size := utf8.DecodeRuneInString(s)
		switch {
		case next < len(p) && p[next] == anyRun:
			next++
			afterRun, retry = next, s
		case next < len(p) && (p[next] == c || p[next] == anyOne):
			next, s = next+1, s[size:]
		case afterRun == len(p):
			return true
		case afterRun >= 0:
			_, size = utf8.DecodeRuneInString(retry)
			retry = retry[size:]
			next, s = afterRun, retry
		default:
			return false
		}
	}
	for next < len(p) && p[next] == anyRun {
		next++
	}
	return next == len(p)
}
