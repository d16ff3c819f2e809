package jobs

import (
	"bytes"
	"strings"

	"github.com/stintq/stint/internal/store"
)

// A jsonArray is the text of one jsonb argument. It is kept in pieces until it is whole, because a
// buffer that grows leaves several times its size in garbage.
type jsonArray struct {
	pieces []string
	last   []byte
	size   jsonbSize
}

const pieceBytes = 64 << 10

// add appends an element, unless the array might then not fit in one jsonb value.
func (a *jsonArray) add(element []byte) error {
	separator := byte(',')
	if len(a.last) == 0 && len(a.pieces) == 0 {
		separator = '['
	}
	if a.last = append(append(a.last, separator), element...); len(a.last) < pieceBytes {
		return nil
	}
	err := a.size.add(a.last)
	a.pieces, a.last = append(a.pieces, string(a.last)), a.last[:0]
	return err
}

// take returns the array, which has at least one element, and lets go of its pieces.
func (a *jsonArray) take() (string, error) {
	if err := a.size.add(a.last); err != nil {
		return "", err
	}
	text := strings.Join(append(a.pieces, string(a.last), "]"), "")
	*a = jsonArray{}
	return text, nil
}

// jsonbSize is a bound on the size of some JSON as jsonb, where each key and each value takes up to
// 16 bytes more than its text.
type jsonbSize int

// add counts text in, and refuses what is not sure to fit in one jsonb value.
func (s *jsonbSize) add(text []byte) error {
	size := len(text)
	for _, mark := range []byte(",:[{") {
		size += 16 * bytes.Count(text, []byte{mark})
	}
	if *s += jsonbSize(size); *s >= 256<<20 {
		return store.Invalidf("the jobs are more than the 256 MiB of jsonb that one call takes; make several calls in one transaction")
	}
	return nil
}
