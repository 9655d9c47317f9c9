package manage

import (
	"errors"
	"testing"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/state"
)

func FuzzWatermarksAndPositionsReadBackOrAreRefused(f *testing.F) {
	for _, seed := range []string{"1.4.120.0", "2.0.0.0", "1.2.3", "1.+2.3.4 ", "1798703700000-1", "5-1-r", "-5-1", "05-1", ""} {
		f.Add(seed)
	}
	g := Group{state: &state.Group{ID: 1}}
	f.Fuzz(func(t *testing.T, text string) {
		if w, err := g.parseWatermark(text, nil); err == nil && w.String() != text || err != nil && !errors.Is(err, errs.ErrInvalid) && w.group == 1 {
			t.Fatalf("as a watermark, %q gave %v, %v", text, w, err)
		}
		if p, err := parseJobPosition(text); err == nil && (p.String() != text || p.due < 0) || err != nil && !errors.Is(err, errs.ErrInvalid) {
			t.Fatalf("as a position, %q gave %v, %v", text, p, err)
		}
	})
}
