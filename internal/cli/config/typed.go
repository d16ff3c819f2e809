package config

import (
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The checks here refuse text that YAML's own rules would make into something other than what was
// typed. Their messages never quote the text, which may hold a secret.

const useLiteralBlock = `put it on lines of its own under "|", which keeps it as typed`

var (
	// These escapes make control characters and odd spaces. More likely they are a pattern's \b or LIKE's \_.
	oddEscapes  = `0abefv_NLP`
	windowsPath = regexp.MustCompile(`(^|[^\w\\])[A-Za-z]:\\[nrt]\w`)
	curlyQuoted = regexp.MustCompile(`^(?s:[“„”].*[”“"]|‘.*[’'])$`)
	// partOfText is such as "#general", "#fff" or "# 5".
	partOfText  = regexp.MustCompile(`^#([^\s#]| \d+\s*$)`)
	lineComment = regexp.MustCompile(`^\s*#|\s#\s|(^|\s)(--\s+\S|//)`)
)

// checkSpelling refuses a scalar whose first characters or backslashes YAML takes for its own.
func (v value) checkSpelling() {
	t := v.source.of(v.node)
	switch {
	case v.node.Anchor != "" && !v.source.aliased[v.node] && isPlain(v.node) && !v.hasNoText():
		v.fail(`YAML drops its first word, taking "&" for an anchor, and no alias uses that; put the text in quotes, or remove the anchor`)
	case strings.Contains(t.properties, "!") && v.node.Style&yaml.TaggedStyle == 0:
		v.fail(`YAML drops the "!" at its start; put the text in quotes`)
	case isPlain(v.node) && curlyQuoted.MatchString(v.node.Value):
		v.fail(`its curly quotes would be part of the text; type straight ones, or put straight ones around it if they are meant`)
	case v.node.Style&yaml.DoubleQuotedStyle == 0:
	case v.hasEscape(oddEscapes) || windowsPath.MatchString(t.body):
		v.fail(`in double quotes YAML turns a backslash and what follows into another character; use single quotes, or double the backslash`)
	}
}

// hasEscape reports whether a backslash and one of letters is an escape in v.
func (v value) hasEscape(letters string) bool {
	if v.node.Style&yaml.DoubleQuotedStyle == 0 {
		return false
	}
	for _, e := range escape.FindAllString(v.source.of(v.node).body, -1) {
		if strings.Contains(letters, e[1:2]) {
			return true
		}
	}
	return false
}

// hasNoText reports whether v is a number or a boolean, which no word belongs to.
func (v value) hasNoText() bool {
	tag := v.node.ShortTag()
	return tag == "!!int" || tag == "!!float" || tag == "!!bool"
}

// checkCut refuses text that " #" seems to cut short. A comment has a space after its "#", or two before.
func (v value) checkCut() {
	if !isPlain(v.node) || v.hasNoText() {
		return
	}
	if t := v.source.of(v.node); partOfText.MatchString(t.comment()) && (len(t.gap) < 2 || v.node.Value == "") {
		v.failAt(t.lastLine(), cutShort)
	}
}

const cutShort = `YAML drops everything from " #" on as a comment; put the text in quotes, or write "  # " before a comment`

// joins yields each line of v that YAML joins to the next, and what follows it.
func (v value) joins() iter.Seq2[join, string] {
	return func(yield func(join, string) bool) {
		t := v.source.of(v.node)
		if v.hasEscape("r") { // which reads as a lostBreak
			return
		}
		for start := 0; ; {
			line, rest, found := strings.Cut(t.unfolded[start:], lostBreak)
			start += len(line) + len(lostBreak)
			if !found {
				return
			}
			rest = strings.TrimLeft(rest, " \t")
			if !strings.HasPrefix(rest, "\n") && !yield(join{line[strings.LastIndex(line, "\n")+1:], start - len(lostBreak)}, rest) {
				return
			}
		}
	}
}

// A join is a line of a value that YAML joins to the next, and where it ends in the unfolded value.
type join struct {
	text string
	end  int
}

// checkJoins refuses text whose lines cannot be meant as one. YAML joins them in any style but "|".
func (v value) checkJoins() {
	t := v.source.of(v.node)
	for line, rest := range v.joins() {
		switch {
		case isPlain(v.node) && v.inBrackets:
			v.failAt(t.lineAt(line.end), "YAML joins this line and the next into one value; put a comma between them, or quotes around them")
		case isPlain(v.node) && strings.HasPrefix(rest, "- "):
			v.failAt(t.lineAt(line.end), `YAML joins this line and the next into one value; line up each "-" of a list, or put the text in quotes`)
		case lineComment.MatchString(line.text):
			v.failAt(t.lineAt(line.end), "YAML joins this line to the next, which becomes part of its comment; %s", useLiteralBlock)
		case strings.HasSuffix(line.text, ` \`):
			v.failAt(t.lineAt(line.end), "YAML joins this line to the next, so its backslash escapes a space; %s", useLiteralBlock)
		default:
			continue
		}
		return
	}
}

var (
	commandGoesOn  = regexp.MustCompile(`([;&|({,=]|\b(then|else|do|in)|(^|\s)--?[\w-]+)$`)
	commandGoingOn = regexp.MustCompile(`^([-&|<>;)"']|\d>|\w+://)`)
	shellComment   = regexp.MustCompile(`(^|\s)#`)
)

// checkScript refuses a shell script whose lines, once joined, may make one command of two.
func (v value) checkScript() {
	for line, rest := range v.joins() {
		if shellComment.MatchString(line.text) || !commandGoesOn.MatchString(line.text) && !commandGoingOn.MatchString(rest) {
			v.failAt(v.source.of(v.node).lineAt(line.end), "YAML joins this line and the next into one command; %s", useLiteralBlock)
			return
		}
	}
}

const commaSplits = `inside [ ] or { } a comma ends a value; put text that has one in quotes, and a space after each comma that separates`

// checkCommas refuses a list in brackets where a comma or a "#" seems to belong to an item.
func checkCommas(items []value) {
	var tight value
	spaced := false
	for i, item := range items {
		if !item.inBrackets || item.node.Kind != yaml.ScalarNode || item.source.aliased[item.node] {
			continue
		}
		t := item.source.of(item.node)
		next, isComma := strings.CutPrefix(t.next, ",")
		switch {
		case !isComma:
		case strings.HasPrefix(next, " ") && partOfText.MatchString(next[1:]):
			item.failAt(t.lastLine(), cutShort)
		case next == "" || next[0] == ' ':
			spaced = spaced || i+1 < len(items)
		case i+1 < len(items) && isPlain(item.node) && isPlain(items[i+1].node):
			tight, spaced = item, spaced || strings.Contains(item.node.Value, "=")
		}
	}
	// [a,b,c] is three items, but [cut, -f, 1,2] may well be too.
	if tight.given() && spaced {
		tight.fail(commaSplits)
	}
}

// checkColon refuses a key in braces with no colon of its own, as in {day:1} or {price: 1,5}.
func (v value) checkColon(key *yaml.Node) {
	if !v.inBrackets || !isNull(v.node) || v.node.Value != "" || strings.HasPrefix(v.source.of(key).next, ":") {
		return
	}
	if strings.Contains(key.Value, ":") {
		v.fail(`YAML takes this for a key with no value; put a space after its colon`)
	} else {
		v.fail(`YAML takes this for a key with no value: inside { } a comma ends a value, so put text that has one in quotes, and write 1.5 with a point`)
	}
}
