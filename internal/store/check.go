package store

import (
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"
)

// The schema's limits, in bytes.
const (
	MaxName = 128
	MaxKey  = 512
)

// CheckQueue returns ErrInvalid unless name can be a queue's.
func CheckQueue(name string) error { return CheckName("a queue name", name) }

// CheckName is [CheckText] for a name.
func CheckName(what, name string) error { return CheckText(what, name, MaxName) }

// CheckText returns ErrInvalid, naming what, unless text has 1 to limit bytes that Postgres can store.
func CheckText(what, text string, limit int) error {
	switch {
	case text == "" || len(text) > limit:
		return Invalidf("%s must be 1 to %d bytes, not %d", what, limit, len(text))
	case strings.IndexByte(text, 0) >= 0 || !utf8.ValidString(text):
		return Invalidf("%s must be UTF-8 with no NUL; use hex or base64 for binary data", what)
	}
	return nil
}

// ValidatePayload calls the payload's Validate method, if it has one, whether its receiver is a
// value or a pointer. A nil pointer to a type that has one is not valid.
func ValidatePayload[A any](payload *A) error {
	type validator interface{ Validate() error }
	v, ok := any(payload).(validator)
	if kind := reflect.TypeFor[A]().Kind(); kind == reflect.Pointer || kind == reflect.Interface {
		v, ok = any(*payload).(validator)
		if value := reflect.ValueOf(v); value.Kind() == reflect.Pointer && value.IsNil() {
			return fmt.Errorf("it is a nil %T", v)
		}
	}
	if !ok {
		return nil
	}
	return v.Validate()
}
