package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/stintq/stint/internal/cli/input"
)

// maxRecord is far more than a job can hold, since indentation and escapes do not count there.
const maxRecord = 16 << 20

// readRecords calls each with the values of a JSON array, or of JSON Lines, and the line that each
// starts on. A value may span lines. Input that starts with "[" is an array, unless lines is set.
// It holds one record in memory at a time.
func readRecords(file io.Reader, lines bool, each func(line int, record []byte) error) error {
	r := &recordReader{in: input.NewReader(file), line: 1}
	r.decoder = json.NewDecoder(r)
	err := r.readAll(lines, each)
	if r.err != nil && r.err != io.EOF { //nolint:errorlint // readers return io.EOF itself
		return r.err
	}
	return err
}

// A recordReader sits between the input and a json.Decoder, which neither counts lines nor bounds a value's size.
type recordReader struct {
	in      io.Reader
	err     error // why the input ended
	decoder *json.Decoder

	pending bytes.Buffer // what the decoder has read beyond the last token
	offset  int64        // of pending's start in the input
	line    int          // on which pending starts
}

func (r *recordReader) Read(p []byte) (n int, _ error) {
	if r.err == nil && r.pending.Len() > maxRecord {
		line, _, _ := r.next()
		r.err = fmt.Errorf("line %d: the value is not closed within 16 MiB, and a payload is at most 1 MiB", line)
	}
	if r.err == nil {
		n, r.err = r.in.Read(p)
		r.pending.Write(p[:n])
	}
	return n, r.err
}

func (r *recordReader) readAll(lines bool, each func(line int, record []byte) error) error {
	inArray := !lines && r.skip('[')
	for first := true; ; first = false {
		if inArray && r.skip(']') {
			if line, _, _ := r.peek(); len(bytes.TrimSpace(r.pending.Bytes())) > 0 {
				return fmt.Errorf("line %d: text follows the array; if each line is one payload, add --lines", line)
			}
			return nil
		}
		if !inArray {
			r.skipByteOrderMarks()
		}
		if _, comma, text := r.peek(); !inArray && !comma && len(text) == 0 {
			return nil
		}
		var record json.RawMessage
		err := r.decoder.Decode(&record)
		line, comma, text := r.next()
		switch {
		case bytes.HasPrefix(text, []byte{0}):
			return r.mistake() // UTF-16 with no byte order mark
		case !inArray && !first && (comma || line == r.line):
			return fmt.Errorf("line %d: text follows the JSON value; put one value on each line with no comma, or all of them in [ ]", r.line)
		case comma && (first || len(text) > 0 && (text[0] == ',' || text[0] == ']')):
			return fmt.Errorf("line %d: there is a comma too many", line)
		case inArray && len(text) == 0:
			return fmt.Errorf("line %d: the file ends before its array does", line)
		case inArray && !first && !comma:
			return fmt.Errorf("line %d: a comma is missing before this value", line)
		case err != nil || !utf8.Valid(record):
			return r.mistake()
		}
		r.advance()
		if err := each(line, record); err != nil {
			return err
		}
	}
}

// next finds the next value in pending: its line, whether a comma comes first, and the text from its start on.
func (r *recordReader) next() (line int, comma bool, text []byte) {
	const space = " \t\r\n"
	all := r.pending.Bytes()
	text, comma = bytes.CutPrefix(bytes.TrimLeft(all, space), []byte(","))
	text = bytes.TrimLeft(text, space)
	return r.line + input.LineBreaks(all[:len(all)-len(text)]), comma, text
}

// peek is next, once the decoder has read past any white space.
func (r *recordReader) peek() (line int, comma bool, text []byte) {
	r.decoder.More()
	return r.next()
}

// skip consumes a bracket if that comes next.
func (r *recordReader) skip(bracket byte) bool {
	if _, comma, text := r.peek(); comma || !bytes.HasPrefix(text, []byte{bracket}) {
		return false
	}
	_, err := r.decoder.Token()
	r.advance()
	return err == nil
}

// skipByteOrderMarks restarts the decoder after those that joined files have between two values.
func (r *recordReader) skipByteOrderMarks() {
	mark := []byte("\ufeff")
	for _, _, text := r.peek(); bytes.HasPrefix(text, mark[:1]); _, _, text = r.peek() {
		_, _ = io.CopyN(io.Discard, r, int64(len(mark))) // A read may have ended inside the mark.
		rest := bytes.Replace(r.pending.Bytes(), mark, nil, 1)
		if len(rest) == r.pending.Len() {
			return
		}
		r.pending, r.offset = *bytes.NewBuffer(bytes.Clone(rest)), 0
		r.decoder = json.NewDecoder(io.MultiReader(bytes.NewReader(rest), r))
	}
}

// advance drops from pending what the decoder has consumed.
func (r *recordReader) advance() {
	end := r.decoder.InputOffset()
	r.line, r.offset = r.line+input.LineBreaks(r.pending.Next(int(end-r.offset))), end
}

// mistake explains why the next value is not JSON in UTF-8.
func (r *recordReader) mistake() error {
	if !utf8.Valid(r.pending.Bytes()) {
		_, _ = io.CopyN(io.Discard, r, utf8.UTFMax) // A read may have ended inside a character.
	}
	start, _, text := r.next()
	mistake := input.CheckJSON(text)
	if mistake == nil {
		return r.err // The input failed within a number.
	}
	if mistake.Line > 1 {
		return fmt.Errorf("line %d: %s, in the value that starts on line %d", start+mistake.Line-1, mistake.Message, start)
	}
	return fmt.Errorf("line %d: %s", start, mistake.Message)
}
