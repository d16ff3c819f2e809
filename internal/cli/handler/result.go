package handler

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/secret"
)

// A result that is too large is a string of cutMark and the first cutLength bytes. Being a string, it
// cannot be decoded as if it were the whole.
const (
	cutMark   = "[cut: over 1 MiB] "
	cutLength = 64 << 10
)

// setResult makes a reply or a program's output the result, without its secrets: JSON as it is, and
// anything else as a string. Callers read one byte over the limit, which shows that there was more.
func setResult(j *job, output []byte, secrets *secret.Set) {
	whole := len(output) <= jsonb.MaxPayload
	output = bytes.TrimPrefix(output, []byte("\uFEFF"))
	if whole && len(bytes.TrimSpace(output)) == 0 {
		return
	}
	if whole && json.Valid(output) {
		output = secrets.HideJSON(output)
		_, err := jsonb.Encode(json.RawMessage(output), jsonb.MaxPayload)
		if err == nil {
			j.SetResult(json.RawMessage(output))
			return
		}
		whole = !errors.Is(err, jsonb.ErrTooLarge)
	} else {
		output = []byte(secrets.Hide(string(output)))
	}

	text := printable(strings.TrimRight(string(output), "\r\n"))
	if _, err := jsonb.Encode(text, jsonb.MaxPayload); err != nil || !whole {
		text = cutMark + strings.ToValidUTF8(text[:min(len(text), cutLength)], "")
	}
	j.SetResult(text)
}

// printable replaces what Postgres cannot keep in a string.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == 0 {
			return '\uFFFD'
		}
		return r // Map spells an invalid byte as U+FFFD.
	}, text)
}
