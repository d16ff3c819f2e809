package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"go.yaml.in/yaml/v4"

	"github.com/stintq/stint/internal/cli/input"
)

// readSchema takes a JSON Schema, or the path of a file with one, and returns the check of a payload.
func readSchema(v value) func(json.RawMessage) error {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(localSchemas{})
	compiler.AssertFormat()

	var location string
	var err error
	if v.node.Kind == yaml.MappingNode {
		// It stands in for the file itself, so that a relative $ref starts beside that.
		location = fileURL(filepath.Join(v.dir, filepath.Base(v.file.Path)))
		before := len(v.problems)
		if err = compiler.AddResource(location, v.json(verbatim)); len(v.problems) > before {
			return nil // Whatever else is wrong with it would follow from those.
		}
	} else if location = v.label(); !strings.Contains(location, "://") {
		location = fileURL(beside(v.dir, location))
	}
	var schema *jsonschema.Schema
	if err == nil {
		schema, err = compiler.Compile(location)
	}
	if loadErr, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		v.fail("%v", loadErr.Err)
	} else if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		v.fail("not a valid JSON Schema: %v", violations(invalid.Err))
	} else if err != nil {
		v.fail("not a valid JSON Schema: %v", err)
	}

	return func(payload json.RawMessage) error {
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(payload))
		if err != nil {
			return err
		}
		return violations(schema.Validate(instance))
	}
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// violations puts the first few causes of err on one line, without the schema's location.
func violations(err error) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	const most = 5
	var causes []string
	var collect func(*jsonschema.ValidationError)
	collect = func(e *jsonschema.ValidationError) {
		if len(e.Causes) == 0 && len(causes) < most {
			causes = append(causes, strings.TrimPrefix(withoutValue(e), "at '': "))
		}
		for _, cause := range e.Causes {
			collect(cause)
		}
	}
	collect(invalid)
	return errors.New(strings.Join(causes, "; "))
}

// withoutValue words a violation as the library does, but never quotes the value. An error is shown where
// payloads are hidden, and errors that differ only in a value should make one group.
func withoutValue(e *jsonschema.ValidationError) string {
	var rule string
	switch k := e.ErrorKind.(type) {
	case *kind.Format:
		rule = "is not a valid " + k.Want
	case *kind.Pattern:
		rule = "does not match the pattern " + k.Want
	case *kind.Minimum, *kind.Maximum, *kind.ExclusiveMinimum, *kind.ExclusiveMaximum, *kind.MultipleOf,
		*kind.ContentEncoding, *kind.ContentMediaType:
		rule = "breaks the schema's " + strings.Join(k.KeywordPath(), ".")
	default:
		return e.Error()
	}
	place, _, _ := strings.Cut(e.Error(), "': ")
	return place + "': the value " + rule
}

// localSchemas loads files of JSON or YAML, and nothing from the network.
type localSchemas struct{}

func (localSchemas) Load(location string) (any, error) {
	if u, err := url.Parse(location); err != nil || u.Scheme != "file" || u.Host != "" {
		return nil, fmt.Errorf("%s is not a local file, and schemas are never fetched; save a copy and refer to that", location)
	}
	path, err := jsonschema.FileLoader{}.ToFile(location)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("there is no file %s", path)
	}
	text, err := readLimited(path)
	if err == nil {
		text, err = decode(path, text)
	}
	if err != nil {
		return nil, err
	}
	// YAML reads JSON too, but for its surrogate pairs.
	mistake := input.CheckJSON(text)
	if mistake == nil {
		return jsonschema.UnmarshalJSON(bytes.NewReader(text))
	}
	document, err := yamlSchema(path, text)
	if err != nil && strings.EqualFold(filepath.Ext(path), ".json") {
		return nil, &Problem{File: path, Line: mistake.Line, Message: mistake.Message}
	}
	return document, err
}

func yamlSchema(path string, text []byte) (any, error) {
	r := &reader{file: &File{Path: path}, source: newSource(text)}
	root, problem := parseYAML(path, text, r.source)
	if problem != nil {
		return nil, problem
	}
	document := value{reader: r, node: root}.json(verbatim)
	if len(r.problems) > 0 {
		return nil, r.problems
	}
	return document, nil
}
