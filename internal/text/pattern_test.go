package text

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestPatternsAgreeWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		letters := make([]byte, random.IntN(5))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	for range 5000 {
		pattern, key := word("aa/?*")+"*"+word("aa/?*"), word("aa/?")+word("aa/?")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(key)
		if Matches(pattern, key) != want {
			t.Fatalf("Matches(%q, %q) is not %t", pattern, key, want)
		}
	}
}
