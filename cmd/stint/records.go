package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/stintq/stint/internal/cli/input"
)

// maxRecord is far more than a job can hold, since indentation and escapes do not count there.
const maxRecord = 16 << 20

const byteOrderMark = "\ufeff"

// readRecords calls each with the values of a JSON array, or of JSON Lines, and the line that each
// starts on. A value may span lines. Input that starts with "[" is an array, unless lines is set.
// It holds one record in memory at a time; each must not keep it.
func readRecords(file io.Reader, lines bool, each func(line int, record []byte) error) error {
	r := &recordReader{in: bufio.NewReader(input.NewReader(file)), line: 1, each: each}
	read := r.lines
	if r.skipSpace() == '[' && !lines {
		read = r.array
	}
	err := read()
	if r.err != nil && r.err != io.EOF { //nolint:errorlint // readers return io.EOF itself
		return r.err
	}
	return err
}

// recordReader finds where values end, and leaves their grammar to encoding/json, whose own Decoder
// neither counts lines nor bounds a value's size.
type recordReader struct {
	in     *bufio.Reader
	err    error // why the input ended
	line   int
	record []byte
	each   func(line int, record []byte) error
}

const endOfInput = -1

func (r *recordReader) lines() error {
	for r.skipSpace() != endOfInput {
		if err := r.value(); err != nil {
			return err
		}
		if line := r.line; r.skipSpace() != endOfInput && r.line == line {
			return r.errorf("text follows the JSON value; put one value on each line with no comma, or all of them in [ ]")
		}
	}
	return nil
}

func (r *recordReader) array() error {
	r.take()
	for first := true; r.skipSpace() != ']'; first = false {
		if !first && r.peek() != endOfInput {
			if r.peek() != ',' {
				return r.errorf("a comma is missing before this value")
			}
			r.take()
		}
		switch r.skipSpace() {
		case endOfInput:
			return r.errorf("the file ends before its array does")
		case ']', ',':
			return r.errorf("there is a comma too many")
		}
		if err := r.value(); err != nil {
			return err
		}
	}
	r.take()
	if r.skipSpace() != endOfInput {
		return r.errorf("text follows the array; if each line is one payload, add --lines")
	}
	return nil
}

func (r *recordReader) value() error {
	start := r.line
	r.scanValue()
	if len(r.record) > maxRecord {
		return fmt.Errorf("line %d: the value is not closed within 16 MiB, and a payload is at most 1 MiB", start)
	}
	switch mistake := input.CheckJSON(r.record); {
	case mistake == nil:
		return r.each(start, r.record)
	case mistake.Line > 1:
		return fmt.Errorf("line %d: %s, in the value that starts on line %d", start+mistake.Line-1, mistake.Message, start)
	default:
		return fmt.Errorf("line %d: %s", start, mistake.Message)
	}
}

// scanValue puts the next value in record, if it is well formed, and else at least one byte.
func (r *recordReader) scanValue() {
	r.record = r.record[:0]
	depth, quoted, escaped := 0, false, false
	for r.peek() != endOfInput && len(r.record) <= maxRecord {
		c := r.take()
		r.record = append(r.record, c)
		switch {
		case quoted && c < ' ':
			return
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case quoted:
			escaped = c == '\\'
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
		if !quoted && depth <= 0 && (c == '"' || c == ']' || c == '}' || strings.ContainsRune(" \t\r\n,]", rune(r.peek()))) {
			return
		}
	}
}

// skipSpace returns the next byte that is neither white space nor a byte order mark, which files
// that were joined have in the middle.
func (r *recordReader) skipSpace() int {
	for {
		switch c := r.peek(); c {
		case ' ', '\t', '\r', '\n':
			r.take()
		case int(byteOrderMark[0]):
			if next, _ := r.in.Peek(len(byteOrderMark)); string(next) != byteOrderMark {
				return c
			}
			_, _ = r.in.Discard(len(byteOrderMark)) // they are buffered
		default:
			return c
		}
	}
}

func (r *recordReader) peek() int {
	if r.err == nil {
		var next []byte
		if next, r.err = r.in.Peek(1); r.err == nil {
			return int(next[0])
		}
	}
	return endOfInput
}

// take consumes the byte that peek has shown.
func (r *recordReader) take() byte {
	c, _ := r.in.ReadByte()
	if c == '\n' || c == '\r' && r.peek() != '\n' {
		r.line++
	}
	return c
}

func (r *recordReader) errorf(problem string) error {
	return fmt.Errorf("line %d: %s", r.line, problem)
}
