package admin

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"actormq/actors"
)

// The slips that leave a selector valid, and matching nothing that was meant.
var (
	textLiteral  = regexp.MustCompile(`'[^']*'`)
	quotedName   = regexp.MustCompile(`"[^"]*"`)
	quotedValue  = regexp.MustCompile(`(?i)(?:[=<>]|\bLIKE|\bIN\s*\()\s*"([^"]*)"`)
	bareValue    = regexp.MustCompile(`(?i)(?:^|[^<>])=\s*(\pL[\pL\d_-]*)\s*(?:$|\)|AND\b|OR\b)`)
	hyphenedName = regexp.MustCompile(`\pL[\pL\d_]*(?:-\pL[\pL\d_]*)+`)
	loneValue    = regexp.MustCompile(`^(?:"([^"]+)"|'([^']+)'|([\pL\d_:.-]*[\d:.-][\pL\d_:.-]*))$`)
)

// selectorHint says what a selector was most likely meant to be, or nothing.
func selectorHint(selector string) string {
	selector = strings.TrimSpace(selector)
	if found := loneValue.FindStringSubmatch(selector); found != nil {
		return fmt.Sprintf("a selector is a condition on headers and properties, such as JMSCorrelationID = '%.80s'; it does not search bodies", found[1]+found[2]+found[3])
	}
	code := textLiteral.ReplaceAllString(selector, "''")
	if found := quotedValue.FindStringSubmatch(code); found != nil {
		return fmt.Sprintf(`"%.80s" in double quotes names a property; for the text, write '%.80[1]s'`, found[1])
	}
	code = quotedName.ReplaceAllString(code, `""`)
	if found := bareValue.FindStringSubmatch(code); found != nil && !strings.EqualFold(found[1], "true") && !strings.EqualFold(found[1], "false") {
		return fmt.Sprintf("%.80s without quotes is read as a property's name; for the text, write '%.80[1]s'", found[1])
	}
	if name := hyphenedName.FindString(code); name != "" && !strings.Contains(code, "hyphenated_props:") {
		return fmt.Sprintf(`%.80s is read as a subtraction; for a property of that name, write "%.80[1]s"`, name)
	}
	return ""
}

// withHint adds one to the error of a selector that cannot be read.
func withHint(err error, selector string) error {
	if hint := selectorHint(selector); hint != "" && errors.Is(err, actors.ErrBadSelector) {
		return fmt.Errorf("%w (%s)", err, hint)
	}
	return err
}
