package config

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A source is a file's text. The YAML library says what each scalar comes to and where it starts,
// but not how it was typed, which is needed to tell when the two differ in meaning.
type source struct {
	text       string
	offsets    []int // of each character in text, since YAML counts columns in characters
	lineStarts []int // indexes into offsets
	aliased    map[*yaml.Node]bool
	scalars    map[*yaml.Node]*typed
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

func newSource(text []byte) *source {
	s := &source{
		text: lineBreaks.Replace(string(text)), lineStarts: []int{0},
		aliased: map[*yaml.Node]bool{}, scalars: map[*yaml.Node]*typed{},
	}
	for offset, r := range s.text {
		if s.offsets = append(s.offsets, offset); r == '\n' {
			s.lineStarts = append(s.lineStarts, len(s.offsets))
		}
	}
	return s
}

// from returns the text from the start of n.
func (s *source) from(n *yaml.Node) string {
	if n.Line <= len(s.lineStarts) {
		if at := s.lineStarts[n.Line-1] + n.Column - 1; at < len(s.offsets) {
			return s.text[s.offsets[at]:]
		}
	}
	return ""
}

// typed is a scalar as it stands in the file.
type typed struct {
	properties string // its anchor and tag
	body       string // without its quotes, or the line that has its | or >
	line       int    // where body starts
	// gap is the white space after it, and next the start of what follows that, within one line.
	gap, next string
	// unfolded is its value, with lostBreak wherever YAML dropped a line break.
	unfolded string
}

// lostBreak ends a SQL comment as the line break did, and no value has one but by an escape.
const lostBreak = "\r"

const blanks = " \t\r\n\u0085\u2028\u2029"

var (
	properties   = regexp.MustCompile(`^(?:[&!][^\s,\]}]*(?:\s+(?:#.*\n\s*)*)?)*`)
	singleQuoted = regexp.MustCompile(`^'(?:[^']|'')*'`)
	doubleQuoted = regexp.MustCompile(`^"(?s:[^"\\]|\\.)*"`)
	escape       = regexp.MustCompile(`\\(?s:x..|u....|U........|\n[ \t]*|.)`)
)

func (s *source) of(n *yaml.Node) *typed {
	if t := s.scalars[n]; t != nil {
		return t
	}
	from := s.from(n)
	t := &typed{properties: properties.FindString(from)}
	s.scalars[n] = t
	from, t.line = from[len(t.properties):], n.Line+strings.Count(t.properties, "\n")

	var after, spelled string // spelled has one character for each of the value's, apart from blanks
	switch {
	case n.Style&yaml.SingleQuotedStyle != 0:
		t.body, after = cutQuoted(from, singleQuoted)
		spelled = strings.ReplaceAll(t.body, "''", "'")
	case n.Style&yaml.DoubleQuotedStyle != 0:
		t.body, after = cutQuoted(from, doubleQuoted)
		spelled = withoutEscapes(t.body)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		_, from, _ = strings.Cut(from, "\n")
		t.line++
		fallthrough
	default:
		t.body, after = cutAfterAsMany(from, n.Value)
		spelled = t.body
	}
	rest := strings.TrimLeft(after, blanks)
	t.gap = after[:len(after)-len(rest)]
	t.next, _, _ = strings.Cut(rest[:min(len(rest), 200)], "\n")
	t.unfolded = unfold(n.Value, spelled)
	return t
}

func cutQuoted(text string, quoted *regexp.Regexp) (body, after string) {
	whole := quoted.FindString(text)
	if whole == "" {
		return "", text
	}
	return whole[1 : len(whole)-1], text[len(whole):]
}

// withoutEscapes puts a space for each escape of a blank, and "?" for any other.
func withoutEscapes(body string) string {
	// A backslash at the end of a line asks for the join, so it counts only where a comment may be open.
	mayHaveComment := strings.Contains(body, "--")
	return escape.ReplaceAllStringFunc(body, func(e string) string {
		code, _ := strconv.ParseInt(e[2:], 16, 32)
		switch {
		case e[1] == '\n' && mayHaveComment:
			return "\n"
		case e[1] == '\n':
			return ""
		case strings.ContainsAny(e[1:2], " \tnrtNLP") || strings.ContainsRune(blanks, rune(code)):
			return " "
		}
		return "?"
	})
}

// cutAfterAsMany cuts text after as many characters as other has, not counting white space.
func cutAfterAsMany(text, other string) (before, after string) {
	left := 0
	for _, r := range other {
		if !strings.ContainsRune(blanks, r) {
			left++
		}
	}
	for at, r := range text {
		if left == 0 {
			return text[:at], text[at:]
		}
		if !strings.ContainsRune(blanks, r) {
			left--
		}
	}
	return text, ""
}

func unfold(value, spelled string) string {
	var unfolded strings.Builder
	breaks := 0
	for line := range strings.SplitSeq(spelled, "\n") {
		if strings.Trim(line, blanks) != "" {
			gap := value[:len(value)-len(strings.TrimLeft(value, blanks))]
			if strings.Count(gap, "\n") < breaks {
				unfolded.WriteString(lostBreak)
			}
			line, value = cutAfterAsMany(value, line)
			unfolded.WriteString(line)
			breaks = 0
		}
		breaks++
	}
	return unfolded.String() + value
}

// lineAt is the file's line on which the first length bytes of t.unfolded end.
func (t *typed) lineAt(length int) int {
	breaks := strings.Count(t.unfolded[:length], "\n") + strings.Count(t.unfolded[:length], lostBreak)
	return t.line + min(breaks, strings.Count(t.body, "\n"))
}

// lastLine is the file's line on which the scalar ends.
func (t *typed) lastLine() int { return t.line + strings.Count(t.body, "\n") }

// comment is the YAML comment on the scalar's last line, with its "#", or "".
func (t *typed) comment() string {
	if strings.Contains(t.gap, "\n") || !strings.HasPrefix(t.next, "#") {
		return ""
	}
	return t.next
}

func isPlain(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style&^yaml.TaggedStyle == 0 }
