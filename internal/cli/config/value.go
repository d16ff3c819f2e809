package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/stintq/stint/internal/wording"
)

// A reader is what the values of one file share.
type reader struct {
	file      *File
	source    *source
	dir       string
	lookupEnv func(string) (string, bool)
	queue     string // the one that is being read, if any
	problems  Problems
	failed    map[string]bool // by key
}

// A value is a node and its place in the file. Its methods note a mistake and return a zero, so
// that reading goes on and finds the others.
type value struct {
	*reader
	node *yaml.Node
	line int
	key  string // the last part of path
	path string
	// inBrackets says that it is inside [ ] or { }, and besideKey that it starts on its key's line.
	inBrackets, besideKey bool
}

// fail notes a mistake. Only a value's first counts, since the rest would follow from it.
func (v value) fail(format string, args ...any) { v.failAt(v.line, format, args...) }

func (v value) failAt(line int, format string, args ...any) {
	if v.failed[v.path] {
		return
	}
	if v.failed == nil {
		v.failed = map[string]bool{}
	}
	v.failed[v.path] = true
	v.problems = append(v.problems, &Problem{
		File: v.file.Path, Line: line, Key: v.path, Message: v.file.Secrets.Hide(fmt.Sprintf(format, args...)),
	})
}

// failOn notes err, if any. It may quote any part of the value, so it is kept back if that has a variable.
func (v value) failOn(err error, want string) {
	if err != nil && strings.Contains(v.node.Value, "${") {
		v.fail("%.200q does not come to %s", v.node.Value, want)
	} else if err != nil {
		v.fail("%v", err)
	}
}

func (v value) given() bool { return v.node != nil }

func (v value) child(node *yaml.Node, line int, key, path string) value {
	return value{reader: v.reader, node: node, line: line, key: key, path: path, inBrackets: v.node.Style&yaml.FlowStyle != 0}
}

// entries returns a mapping's values in order, followed by those that "<<" merges in.
func (v value) entries() []value {
	if isNull(v.node) {
		return nil
	}
	if v.node.Kind != yaml.MappingNode {
		v.fail(`want "key: value" pairs, with a space after each colon, not %s`, v.shape())
		return nil
	}
	var own, merged []value
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := pair[0]
		entry := v.child(pair[1], key.Line, key.Value, strings.TrimPrefix(fmt.Sprintf("%s.%.128s", v.path, key.Value), "."))
		entry.besideKey = pair[1].Line == key.Line || v.source.aliased[pair[1]]
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			entry.fail("a key must be text")
		case hasOddSpace(key):
			entry.fail("the key has %s", oddSpaceHint)
		case isPlain(key) && curlyQuoted.MatchString(key.Value):
			entry.fail("its curly quotes would be part of the key; type straight ones")
		case key.ShortTag() == "!!merge":
			for _, source := range entry.items() {
				source.path = v.path
				merged = append(merged, source.entries()...)
			}
		case repeated:
			entry.fail("it is also on line %d; keep one", first)
		default:
			entry.checkColon(key)
			lines[key.Value] = key.Line
			own = append(own, entry)
		}
	}
	for _, entry := range merged {
		if _, overridden := lines[entry.key]; !overridden {
			lines[entry.key] = entry.line
			own = append(own, entry)
		}
	}
	return own
}

// items returns a list's values. Anything else is a list of one.
func (v value) items() []value {
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(node, node.Line, v.key, fmt.Sprintf("%s[%d]", v.path, i))
	}
	return items
}

// shape says what kind of value this is, without quoting it.
func (v value) shape() string {
	switch {
	case v.node.Kind == yaml.MappingNode:
		return `"key: value" pairs`
	case v.node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(v.node):
		return "nothing"
	}
	return "a single value"
}

// fields says how to read each key that a mapping may have.
type fields map[string]func(value)

// fields reads a mapping, and reports whether it knew every key. Those that start with "x-" are the
// user's own, such as a place for anchors.
func (v value) fields(known fields) bool {
	understood := v.node.Kind == yaml.MappingNode || isNull(v.node)
	for _, entry := range v.entries() {
		if read, ok := known[entry.key]; ok {
			read(entry)
			continue
		}
		if strings.HasPrefix(entry.key, "x-") {
			continue
		}
		understood = false
		keys := slices.Sorted(maps.Keys(known))
		if closest := wording.Closest(entry.key, keys); closest != "" {
			entry.fail("unknown key; did you mean %q?", closest)
		} else {
			entry.fail("unknown key; the keys here are %s", strings.Join(keys, ", "))
		}
	}
	return understood
}
