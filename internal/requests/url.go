package requests

import (
	"fmt"
	"net/url"
	"regexp"
)

// unencoded matches an escape, to keep it, or else a character that a URL may not have as it is.
var unencoded = regexp.MustCompile(`%[[:xdigit:]]{2}|[^\w.~!$&'()*+,;=:@/?\[\]-]`)

// Encoded returns u with its path and query percent-encoded, keeping the escapes that they have.
// net/url sends a query as it was typed, and drops a path's own escapes if anything else needs one.
func Encoded(u *url.URL) *url.URL {
	if u.RawPath == "" && u.RawQuery == "" {
		return u
	}
	encoded := *u
	encoded.RawPath, encoded.RawQuery = encode(u.RawPath), encode(u.RawQuery)
	return &encoded
}

func encode(text string) string {
	return unencoded.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '%' && len(match) > 1 {
			return match
		}
		var escapes []byte
		for _, b := range []byte(match) {
			escapes = fmt.Appendf(escapes, "%%%02X", b)
		}
		return string(escapes)
	})
}
