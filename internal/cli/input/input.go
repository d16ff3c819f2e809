// Package input reads text as people save it, and puts a mistake in their JSON in their own terms.
package input

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader drops r's byte order mark, and decodes UTF-16 if the mark says so. Bytes that are not
// UTF-8 pass unchanged, so that [CheckText] can refuse them.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// A Mistake is what is wrong with some text, and the line that it is on, from 1.
type Mistake struct {
	Line    int
	Message string
}

// CheckText returns nil if text is UTF-8 with no NUL.
func CheckText(text []byte) *Mistake {
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		switch {
		case r == 0:
			return &Mistake{lineOf(text[:at]), "this is not UTF-8 text, as it has a NUL byte; save the file as UTF-8"}
		case r == utf8.RuneError && size == 1:
			return &Mistake{lineOf(text[:at]), fmt.Sprintf(
				"this is not UTF-8, as it has the byte 0x%X (%c in Windows-1252); save the file as UTF-8",
				text[at], charmap.Windows1252.DecodeByte(text[at]))}
		}
		at += size
	}
	return nil
}

// CheckJSON returns nil if text is one JSON value in UTF-8, and otherwise its first mistake, which quotes
// at most one character.
func CheckJSON(text []byte) *Mistake {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok {
		return CheckText(text)
	}
	at := max(int(syntax.Offset)-1, 0)
	_, size := utf8.DecodeRune(text[at:])
	return cmp.Or(CheckText(text[:at+size]),
		&Mistake{lineOf(text[:at]), "not valid JSON: " + explain(syntax.Error(), text[:at], text[at:])})
}

// explain puts in plain words a syntax error that encoding/json found between before and after.
func explain(problem string, before, after []byte) string {
	r, _ := utf8.DecodeRune(after)
	switch {
	case !strings.HasPrefix(problem, "invalid character"):
	case strings.ContainsRune("“”„‘’«»", r):
		return fmt.Sprintf(`%c is a curly quote; type a straight one, "`, r)
	case r >= utf8.RuneSelf:
		// encoding/json names only the character's first byte.
		_, place, _ := strings.Cut(problem, "' ")
		return fmt.Sprintf("invalid character %q %s", r, place)
	case (r == '\n' || r == '\r') && strings.HasSuffix(problem, "string literal") && bytes.ContainsRune(lastString(before), '”'):
		return `” is a curly quote; type a straight one, "`
	case strings.HasSuffix(problem, "string literal"), strings.Contains(problem, "escape"):
	case r == '/' || r == '#':
		return "remove the comment"
	case !strings.Contains(problem, "looking for beginning"):
	case r == '`':
		return "remove the Markdown fence"
	case r == '\'':
		return "strings take double quotes"
	case (r == 'N' || r == 'I') && strings.HasSuffix(problem, "value"):
		return "write null or a string in place of NaN, None or Infinity"
	case (r == '}' || r == ']') && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		return "there is a comma too many"
	}
	return problem
}

func lastString(text []byte) []byte { return text[bytes.LastIndexByte(text, '"')+1:] }

// lineOf is the line on which text ends.
func lineOf(text []byte) int { return 1 + LineBreaks(text) }

// LineBreaks counts each LF, CRLF and CR in text.
func LineBreaks(text []byte) int {
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}
