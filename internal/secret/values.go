package secret

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const valueLabel = "[payload]"

// hideValues replaces each string and number of a JSON payload where text has it as a word of its own.
func hideValues(text string, payload []byte) string {
	hidden := make([]bool, len(text))
	for at, value := range scalars(payload) {
		// No form changes the letters and digits that a value starts with, so they rule most values out cheaply.
		plain := len(value) - len(strings.TrimLeftFunc(value, func(r rune) bool { return r < utf8.RuneSelf && inWord(r) }))
		if at.key || len(value) > len(text) || !strings.Contains(text, value[:plain]) {
			continue
		}
		for _, form := range forms(value) {
			for from := 0; ; from++ {
				i := strings.Index(text[from:], form)
				if i < 0 {
					break
				}
				if from += i; splitsNoWord(text, from) && splitsNoWord(text, from+len(form)) {
					for i := range len(form) {
						hidden[from+i] = true
					}
				}
			}
		}
	}

	var rest strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			rest.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			rest.WriteString(valueLabel)
		}
	}
	return rest.String()
}

func splitsNoWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return !inWord(before) || !inWord(after)
}

// inWord leaves out the scripts that put no spaces between words.
func inWord(r rune) bool {
	return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}
