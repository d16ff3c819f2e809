package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// recordsOf tells each record as line:text, and then any error.
func recordsOf(input io.Reader) string {
	var all []string
	err := readRecords(input, false, func(line int, record []byte) error {
		all = append(all, fmt.Sprintf("%d:%s", line, record))
		return nil
	})
	if err != nil {
		all = append(all, err.Error())
	}
	return strings.Join(all, " | ")
}

var recordFiles = map[string]string{
	"":                                 "",
	"7":                                "1:7",
	" [ ]\n":                           "",
	"{\"a\":\"é}\\\"\"}\r\n\r\n \n2\n": `1:{"a":"é}\""} | 4:2`,
	"1\r2\r":                           "1:1 | 2:2",
	"1\n\ufeff2\n":                     "1:1 | 2:2",
	"1\n\ufeff\ufeff2\n\ufeff\"\ufeff\"\n\ufeff": "1:1 | 2:2 | 3:\"\ufeff\"",
	"[,1]":                  "line 1: there is a comma too many",
	"[1,,2]":                "1:1 | line 1: there is a comma too many",
	",":                     "line 1: there is a comma too many",
	"1\n}":                  "1:1 | line 2: not valid JSON: invalid character '}' looking for beginning of value",
	"\"é":                   "line 1: not valid JSON: unexpected end of JSON input",
	"{\n}\n{}":              "1:{\n} | 3:{}",
	"[1,\n[2], \"]\",null]": `1:1 | 2:[2] | 2:"]" | 2:null`,
	"1\n{\"a\":1\n{}\n":     "1:1 | line 3: not valid JSON: invalid character '{' after object key:value pair, in the value that starts on line 2",
	"1\n{\"a\":\"b\n{}\n":   `1:1 | line 2: not valid JSON: invalid character '\n' in string literal`,
	"{},\n{}":               "1:{} | line 1: text follows the JSON value; put one value on each line with no comma, or all of them in [ ]",
	`{"a":1, }`:             "line 1: not valid JSON: there is a comma too many",
	"// orders\n1":          "line 1: not valid JSON: remove the comment",
	"{\n\"a\":NaN}":         "line 2: not valid JSON: write null or a string in place of NaN, None or Infinity, in the value that starts on line 1",
	"1\n{“a”: 1}":           `1:1 | line 2: not valid JSON: “ is a curly quote; type a straight one, "`,
	"{\"a\": \"b”}\r\n":     `line 1: not valid JSON: ” is a curly quote; type a straight one, "`,
	"{\"a\":\u00a01}":       `line 1: not valid JSON: invalid character '\u00a0' looking for beginning of value`,
	"{\"a\": 5€}":           `line 1: not valid JSON: invalid character '€' after object key:value pair`,
	"[1,\n2":                "1:1 | 2:2 | line 2: the file ends before its array does",
	"[1,\n]":                "1:1 | line 2: there is a comma too many",
	"[1\n2]":                "1:1 | line 2: a comma is missing before this value",
	"[1]\n[2]":              "1:1 | line 2: text follows the array; if each line is one payload, add --lines",
}

func TestRecordsReadAlikeInEveryEncoding(t *testing.T) {
	t.Parallel()
	for _, e := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for file, want := range recordFiles {
			if got := recordsOf(transform.NewReader(strings.NewReader(file), e.NewEncoder())); got != want {
				t.Errorf("%q in %v:\n got %s\nwant %s", file, e, got, want)
			}
			if got := recordsOf(iotest.OneByteReader(transform.NewReader(strings.NewReader(file), e.NewEncoder()))); got != want {
				t.Errorf("%q in %v, a byte at a time:\n got %s\nwant %s", file, e, got, want)
			}
		}
	}
}

func TestOtherEncodingsAreRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	for e, want := range map[encoding.Encoding]string{
		charmap.Windows1252: "line 2: this is not UTF-8, as it has the byte 0xE9 (é in Windows-1252); save the file as UTF-8",
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM): "NUL byte; save the file as UTF-8",
		unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM):    "NUL byte; save the file as UTF-8",
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM):          "NUL byte; save the file as UTF-8",
	} {
		if got := recordsOf(transform.NewReader(strings.NewReader("{}\n\"café\"\n"), e.NewEncoder())); !strings.HasSuffix(got, want) {
			t.Errorf("%v: got %s, want %s", e, got, want)
		}
	}
}

func TestAFailedReadIsNotTheEndOfTheFile(t *testing.T) {
	t.Parallel()
	for _, start := range []string{"", "12", "[12", "1\n", "1\n2\n3\n", "[1, 2]", "1\n2\n\xef"} {
		input := io.MultiReader(strings.NewReader(start), iotest.ErrReader(errors.New("disk failed")))
		if got := recordsOf(input); !strings.HasSuffix(got, "disk failed") {
			t.Errorf("after %q: got %s", start, got)
		}
	}
}

func TestAnUnclosedValueIsNotReadToTheEnd(t *testing.T) {
	t.Parallel()
	input := io.MultiReader(strings.NewReader("1\n{"+strings.Repeat(" ", maxRecord+1<<16)), iotest.ErrReader(errors.New("read too far")))
	if got := recordsOf(input); !strings.Contains(got, "line 2: the value is not closed") {
		t.Errorf("got %s", got)
	}
}

func FuzzReadRecords(f *testing.F) {
	for file := range recordFiles {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		var got []json.RawMessage
		err := readRecords(bytes.NewReader(file), false, func(_ int, record []byte) error {
			got = append(got, bytes.Clone(record))
			return nil
		})
		if !json.Valid(file) || !utf8.Valid(file) {
			return
		}
		want := []json.RawMessage{bytes.TrimSpace(file)}
		if want[0][0] == '[' {
			want = nil
			_ = json.Unmarshal(file, &want)
		}
		if err != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}
