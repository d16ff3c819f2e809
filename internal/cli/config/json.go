package config

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?$`)
	// tightPair is such as "day:1", but not a URL or a path.
	tightPair = regexp.MustCompile(`^\pL[\pL\d_-]*:[^/\\:]`)
)

// payload returns a schedule's payload, as encoding/json would decode it.
func (v value) payload() any {
	text := strings.TrimSpace(v.node.Value)
	if v.node.Style&yaml.TaggedStyle == 0 && strings.IndexAny(text, "{[") == 0 && json.Valid([]byte(text)) {
		v.fail(`this is one string, and not the JSON in it; remove the quotes or the "|" around it, or write !!str before it if a string is meant`)
	}
	v.besideKey = false
	return v.json(func(v value) string {
		// After "key: " it is surely a string, such as an ARN.
		if v.node.Style == 0 && !v.besideKey && tightPair.MatchString(v.node.Value) {
			v.fail("YAML takes this for one string; put a space after its colon, or quotes around it")
		}
		return v.text()
	})
}

// verbatim reads a schema's string. It leaves ${ alone, as that may be part of a pattern.
func verbatim(v value) string {
	if !slices.Contains([]string{"title", "description", "$comment"}, v.key) {
		v.checkSpelling()
		v.checkCut()
	}
	return v.node.Value
}

// json returns any value as encoding/json would decode it, with numbers exactly as they are written.
// text reads a string.
func (v value) json(text func(value) string) any {
	switch v.node.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for _, entry := range v.entries() {
			object[entry.key] = entry.json(text)
		}
		return object
	case yaml.SequenceNode:
		array, items := []any{}, v.items()
		checkCommas(items)
		for _, item := range items {
			array = append(array, item.json(text))
		}
		return array
	}
	// YAML takes a number that is too large for 64 bits for a string.
	if jsonNumber.MatchString(v.node.Value) && (v.node.Style == 0 || v.node.ShortTag() != "!!str") {
		return json.Number(v.node.Value)
	}
	switch v.node.ShortTag() {
	case "!!null":
		v.checkCut()
		v.checkSpelling()
		return nil
	case "!!bool":
		return v.boolean()
	case "!!int", "!!float":
		// Is 0170 a postal code, 170 or 120?
		v.fail("JSON has no number %.40s; write it in plain decimal, or in quotes for a string", v.node.Value)
		return nil
	}
	return text(v)
}
