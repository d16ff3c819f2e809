// Package secret keeps known secrets out of text that is logged or stored.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/stintq/stint/internal/requests"
)

// minLength is the shortest value that is hidden. Hiding a "5" or an "on" would garble every message.
const minLength = 4

// A Set is the values to hide. The zero Set hides nothing. Once filled, it is safe for concurrent use.
type Set struct {
	labels map[string]string // by value
	// replacer is built when it is first needed after an Add.
	replacer atomic.Pointer[strings.Replacer]
}

// Add has label stand for value, also where it is quoted or escaped. Of a URL, the parts that a
// server or a resolver may echo are hidden on their own too, as is each long word, such as the token
// after "Bearer" or a line of a key.
func (s *Set) Add(label, value string) {
	parts := append(slices.DeleteFunc(strings.Fields(value), func(word string) bool { return len(word) < 2*minLength }), value)
	if u, err := url.Parse(strings.TrimSpace(value)); err == nil && u.Host != "" {
		password, _ := u.User.Password()
		parts = append(parts, password, u.Hostname(), u.Path, u.EscapedPath(), u.RawQuery)
		sent := requests.Encoded(u)
		parts = append(parts, sent.EscapedPath(), sent.RawQuery)
		if u.User != nil {
			parts = append(parts, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		}
		for _, values := range u.Query() {
			parts = append(parts, values...)
		}
	}
	if s.labels == nil {
		s.labels = map[string]string{}
	}
	for _, part := range parts {
		for _, form := range forms(part) {
			s.labels[form] = label
		}
	}
	s.replacer.Store(nil)
}

// With returns a copy of s that also has values, under one label.
func (s *Set) With(label string, values ...string) *Set {
	more := &Set{}
	if s != nil {
		more.labels = maps.Clone(s.labels)
	}
	for _, value := range values {
		more.Add(label, value)
	}
	return more
}

// forms is value as it is, quoted and escaped. One that is too short to hide has none.
func forms(value string) []string {
	if value = strings.TrimSpace(value); len(value) < minLength {
		return nil
	}
	quoted := strconv.Quote(value)
	inJSON, _ := json.Marshal(value) // A string always encodes.
	return slices.Compact([]string{
		value, quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]),
		url.QueryEscape(value), url.PathEscape(value), strings.ReplaceAll(value, "/", `\/`),
	})
}

// Hide returns text with a label in place of each secret. Call it before cutting text short.
func (s *Set) Hide(text string) string {
	if s == nil || len(s.labels) == 0 {
		return text
	}
	if replacer := s.replacer.Load(); replacer != nil {
		return replacer.Replace(text)
	}
	var pairs []string
	// Longest first, or a secret that starts with another would keep its end.
	for _, value := range slices.SortedFunc(maps.Keys(s.labels), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, value, s.labels[value])
	}
	replacer := strings.NewReplacer(pairs...)
	s.replacer.Store(replacer)
	return replacer.Replace(text)
}

// HideIn returns an error that wraps err and tells it without secrets. It returns nil for nil.
func (s *Set) HideIn(err error) error {
	if err == nil {
		return nil
	}
	return &hiddenError{s.Hide(err.Error()), err}
}

type hiddenError struct {
	text  string
	cause error
}

func (e *hiddenError) Error() string { return e.text }
func (e *hiddenError) Unwrap() error { return e.cause }
