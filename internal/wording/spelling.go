package wording

import (
	"strings"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

// Closest returns the candidate that is a typo or two away from word, whatever their case, or else "".
func Closest(word string, candidates []string) string {
	best, fewest := "", min(utf8.RuneCountInString(word)/3, 2)+1
	for _, candidate := range candidates {
		if edits := edlib.OSADamerauLevenshteinDistance(strings.ToLower(word), strings.ToLower(candidate)); edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best
}
