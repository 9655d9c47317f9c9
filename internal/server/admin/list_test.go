package admin

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestContainsLowerAgreesWithLowering(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 1)), []string{"a", "A", "k", "K", "Z", "z", "@", "[", "É", "é", "\u212a", "\xff"}
	word := func(length int) string {
		var b strings.Builder
		for range length {
			b.WriteString(letters[random.IntN(1+random.IntN(len(letters)))])
		}
		return b.String()
	}
	for range 20_000 {
		name, part := word(random.IntN(300)>>random.IntN(8)), lowerCase(word(1+random.IntN(3)))
		if got := containsLower(name, part); got != strings.Contains(lowerCase(name), part) {
			t.Fatalf("%q in %q: got %t", part, name, got)
		}
	}
}

func TestASearchFindsEveryFormOfALetter(t *testing.T) {
	for _, text := range []string{"σοφος", "σοφοσ", "ΣΟΦΟΣ"} {
		if search := searchFor(text); !search("ΣΟΦΟΣ-1") || !search("σοφος") || search("σοφια") {
			t.Errorf("%s finds the wrong names", text)
		}
	}
}
