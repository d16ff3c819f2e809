package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// An object is a function or a view.
type object struct {
	file string
	kind string // FUNCTION or VIEW
	name string
	// signature is what CREATE OR REPLACE cannot change of a function: its arguments and its result.
	signature string
	text      string
}

var (
	definition = regexp.MustCompile(`(?ms)^CREATE OR REPLACE (?:(FUNCTION) (stint\.\w+)(.*?)^LANGUAGE |(VIEW) (stint\.\w+))`)
	// statement is one entry of a generated migration: a drop, or a file's text.
	statement = regexp.MustCompile(`(?ms)^DROP \w+ IF EXISTS (stint\.\w+);$|^-- (sql/\S+)\n-- \+goose StatementBegin\n(.*?)\n-- \+goose StatementEnd$`)
)

func parseObject(file, text string) (object, error) {
	m := definition.FindStringSubmatch(text)
	if m == nil {
		return object{}, fmt.Errorf("%s: want CREATE OR REPLACE VIEW, or FUNCTION with LANGUAGE at the start of a later line", file)
	}
	return object{file, m[1] + m[4], m[2] + m[5], strings.Join(strings.Fields(m[3]), ""), text}, nil
}

// sourceObjects returns every function, and then every view. PL/pgSQL resolves names when it runs,
// so only views and plain SQL functions depend on their order. That is by file name, whatever the folder,
// except that a view goes before those that read it.
func sourceObjects(root fs.FS) (objects []object, err error) {
	for _, pattern := range []string{"sql/functions/*/*.sql", "sql/views/*.sql"} {
		files, err := fs.Glob(root, pattern)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(files, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
		for _, file := range files {
			text, err := fs.ReadFile(root, file)
			if err != nil {
				return nil, err
			}
			text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
			o, err := parseObject(file, string(bytes.TrimSpace(text)))
			if err != nil {
				return nil, err
			}
			at := slices.IndexFunc(objects, func(reader object) bool {
				return o.kind == "VIEW" && reader.kind == "VIEW" && strings.Contains(reader.text, o.name+" AS ")
			})
			if at < 0 {
				at = len(objects)
			}
			objects = slices.Insert(objects, at, o)
		}
	}
	return objects, nil
}

// installedObjects returns, by name, what the generated migrations before the named one leave in a database.
func installedObjects(root fs.FS, before string) (map[string]object, error) {
	files, err := fs.Glob(root, path.Join(path.Dir(before), "*_functions.sql"))
	if err != nil {
		return nil, err
	}
	installed := map[string]object{}
	for _, file := range files {
		if file >= before {
			break
		}
		text, err := fs.ReadFile(root, file)
		if err != nil {
			return nil, err
		}
		for _, m := range statement.FindAllStringSubmatch(string(text), -1) {
			if dropped := m[1]; dropped != "" {
				delete(installed, dropped)
				continue
			}
			o, err := parseObject(m[2], m[3])
			if err != nil {
				return nil, err
			}
			installed[o.name] = o
		}
	}
	return installed, nil
}

// functionsMigration returns the text of the named goose migration. It has the functions and views
// that differ from what earlier migrations install, and drops those that are gone. Nothing is
// dropped with CASCADE, since users' own views may stand on ours.
func functionsMigration(root fs.FS, file string) ([]byte, error) {
	objects, err := sourceObjects(root)
	if err != nil {
		return nil, err
	}
	gone, err := installedObjects(root, file)
	if err != nil {
		return nil, err
	}

	out := []byte("-- Code generated from sql/functions and sql/views by \"make generate\". DO NOT EDIT.\n\n-- +goose Up\n")
	drop := func(o object) { out = fmt.Appendf(out, "\nDROP %s IF EXISTS %s;\n", o.kind, o.name) }
	for _, o := range objects {
		old, installed := gone[o.name]
		delete(gone, o.name)
		if old.text == o.text {
			continue
		}
		if installed && old.signature != o.signature {
			drop(old)
		}
		out = fmt.Appendf(out, "\n-- %s\n-- +goose StatementBegin\n%s\n-- +goose StatementEnd\n", o.file, o.text)
	}
	// Last, when no view uses them any more.
	for _, kind := range []string{"VIEW", "FUNCTION"} {
		for _, name := range slices.Sorted(maps.Keys(gone)) {
			if gone[name].kind == kind {
				drop(gone[name])
			}
		}
	}
	return append(out, "\nSELECT stint._apply_grants();\n"...), nil
}
