package timespec

import (
	"strconv"
	"strings"
	"unicode"
)

// maxQuoted is the most of a user's text that a message repeats. It leaves room for a path.
const maxQuoted = 160

// quoted writes a user's text for a message: escaped, and cut short if it is long.
func quoted(text string) string {
	if len(text) > maxQuoted {
		text = strings.ToValidUTF8(text[:maxQuoted], "") + "..."
	}
	return strconv.Quote(text)
}

// tidySpaces trims text and turns each run of white space into one space.
// That covers the non-breaking spaces that come with text pasted from the web.
func tidySpaces(text string) string {
	return strings.Join(strings.Fields(text), " ")
}

// cutWhile splits text before the first rune that does not belong.
func cutWhile(text string, belongs func(rune) bool) (prefix, rest string) {
	rest = strings.TrimLeftFunc(text, belongs)
	return text[:len(text)-len(rest)], rest
}

// cutPrefixFold is strings.CutPrefix for an ASCII prefix in any letter case.
func cutPrefixFold(text, prefix string) (rest string, found bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return text[len(prefix):], true
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}

// smallNumber reads a field of minDigits to maxDigits digits, with no sign.
func smallNumber(text string, minDigits, maxDigits int) (n int, ok bool) {
	if len(text) < minDigits || len(text) > maxDigits || !isDigits(text) {
		return 0, false
	}
	for _, digit := range text {
		n = n*10 + int(digit-'0')
	}
	return n, true
}

func isDigits(text string) bool {
	return text != "" && strings.TrimLeftFunc(text, isDigit) == ""
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isDigitOrPoint(r rune) bool { return isDigit(r) || r == '.' }

func startsWithDigit(word string) bool { return word != "" && isDigit(rune(word[0])) }

func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }
