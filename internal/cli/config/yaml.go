package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

const (
	maxBytes = 1 << 20
	maxDepth = 64
	// The most that a file may come to once each alias is replaced by what it stands for.
	maxValues        = 200_000
	maxExpandedBytes = 4 * maxBytes
)

// parseYAML returns the file's one document, with no aliases left in it. It notes in s what they stood for.
func parseYAML(path string, text []byte, s *source) (root *yaml.Node, problem *Problem) {
	defer func() {
		if problem != nil {
			problem.File = path
		}
	}()
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
	if err != nil {
		return nil, syntaxProblem(text, err)
	}
	for {
		var document yaml.Node
		switch err := loader.Load(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Problem{Message: "the file is empty"}
		case errors.Is(err, io.EOF):
			return (&expansion{aliased: s.aliased}).resolve(root, 0)
		case err != nil:
			return nil, syntaxProblem(text, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, &Problem{Line: document.Line, Message: `a second document starts here; remove the "---" and join the two`}
		default:
			root = document.Content[0]
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Text that is pasted from a page or a chat often has these, and no editor shows them.
const (
	oddSpaces    = "\u00a0\u2007\u202f\u200b"
	oddSpaceHint = "a no-break or zero-width space: retype it, or put the text in quotes if it is meant"
)

func hasOddSpace(n *yaml.Node) bool {
	return n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0 && strings.ContainsAny(n.Value, oddSpaces)
}

// syntaxHints explain the usual causes of YAML's own errors, by the look of the line.
var syntaxHints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`cron: *[*@]`), "put the cron string in quotes"},
	{regexp.MustCompile(`"[^"]*\\`), "in double quotes a backslash starts an escape; use single quotes, or double it"},
	{regexp.MustCompile(`[:,\[-] *\*`), `put a value that starts with "*" in quotes, unless it is an alias`},
	{regexp.MustCompile(`[\[{,].*\$\{`), `inside [ ] or { }, put "${NAME}" in quotes`},
	{regexp.MustCompile(`^ *\w+: [^"'\[{].*: `), `put a value that contains ": " in quotes`},
}

// syntaxProblem never quotes the line, which may hold a secret.
func syntaxProblem(text []byte, err error) *Problem {
	lines := bytes.Split(text, []byte("\n"))
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Problem{Message: "not valid YAML: " + err.Error()}
	}
	p := &Problem{Line: loadErr.Mark.Line, Message: "not valid YAML: " + loadErr.Message}
	if start := loadErr.ContextMark.Line; start > 0 && start != p.Line {
		p.Message += fmt.Sprintf(" (%s from line %d)", loadErr.ContextMsg, start)
	}
	// YAML may stumble only some lines after one.
	if i := slices.IndexFunc(lines, func(line []byte) bool { return bytes.ContainsAny(line, oddSpaces) }); 0 <= i && i < p.Line {
		p.Message += fmt.Sprintf("; line %d has %s", i+1, oddSpaceHint)
	}
	for _, h := range syntaxHints {
		if 1 <= p.Line && p.Line <= len(lines) && h.line.Match(lines[p.Line-1]) {
			p.Message += "; " + h.hint
			break
		}
	}
	return p
}

// An expansion counts what a file comes to, so that a few lines of aliases cannot stand for billions of values.
type expansion struct {
	values, bytes int
	aliased       map[*yaml.Node]bool
}

func (e *expansion) resolve(n *yaml.Node, depth int) (*yaml.Node, *Problem) {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
		e.aliased[n] = true
	}
	e.values++
	e.bytes += len(n.Value)
	switch {
	case depth > maxDepth:
		return nil, &Problem{Line: line, Message: fmt.Sprintf("values nest more than %d deep, or an alias contains itself", maxDepth)}
	case e.values > maxValues || e.bytes > maxExpandedBytes:
		return nil, &Problem{Line: line, Message: fmt.Sprintf("with its aliases spelled out, the file is over %d values or 4 MiB", maxValues)}
	case n.Style&yaml.TaggedStyle != 0 && !knownTag.MatchString(n.ShortTag()):
		return nil, &Problem{Line: line, Message: `tags are not supported; put a value that starts with "!" in quotes`}
	}
	for i, child := range n.Content {
		resolved, problem := e.resolve(child, depth+1)
		if problem != nil {
			return nil, problem
		}
		n.Content[i] = resolved
	}
	return n, nil
}

var knownTag = regexp.MustCompile(`^!!(str|int|float|bool|null|map|seq|merge)$`)
