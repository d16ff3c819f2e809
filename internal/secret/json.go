package secret

import (
	"bytes"
	"encoding/json"
	"iter"
	"strings"
)

// HideJSON is [Set.Hide] for a valid JSON document, which stays one. A secret is found however its
// string is escaped. A number is hidden only if it is a secret whole: 18080 does not give 8080 away.
func (s *Set) HideJSON(document []byte) []byte {
	if s == nil || len(s.labels) == 0 {
		return document
	}
	var hidden []byte
	kept := 0
	for at, value := range scalars(document) {
		text := s.labels[value]
		if document[at.start] == '"' {
			text = s.Hide(value)
		}
		if text != "" && text != value {
			quoted, _ := json.Marshal(text) // A string always encodes.
			hidden, kept = append(append(hidden, document[kept:at.start]...), quoted...), at.end
		}
	}
	if hidden == nil {
		return document
	}
	return append(hidden, document[kept:]...)
}

// A span is a part of a document.
type span struct {
	start, end int
	key        bool
}

// scalars yields each key, string and number of a valid JSON document, as text. It reads every
// result, and json.Decoder's Token takes ten times as long.
func scalars(document []byte) iter.Seq2[span, string] {
	return func(yield func(span, string) bool) {
		for start, end := 0, 0; start < len(document); start = end {
			var text string
			switch end = start + 1; {
			case document[start] == '"':
				for ; end < len(document) && document[end] != '"'; end++ {
					if document[end] == '\\' {
						end++
					}
				}
				end++
				if end > len(document) {
					return
				}
				if text = string(document[start+1 : end-1]); strings.Contains(text, `\`) {
					text = unquote(document[start:end])
				}
			case strings.IndexByte("-0123456789", document[start]) >= 0:
				end = len(document) - len(bytes.TrimLeft(document[end:], "0123456789.eE+-"))
				text = string(document[start:end])
			default:
				continue
			}
			key := bytes.HasPrefix(bytes.TrimLeft(document[end:], " \t\r\n"), []byte(":"))
			if !yield(span{start, end, key}, text) {
				return
			}
		}
	}
}

func unquote(quoted []byte) (text string) {
	_ = json.Unmarshal(quoted, &text) // The document is valid.
	return text
}
