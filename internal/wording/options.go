package wording

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// An Option is one of a job's rare options, such as {"Expires at", "2030-01-31T09:00:00+00:00"}.
type Option struct{ Label, Value string }

// Options lists the fields of a job's jobs.Info.Options by name. A value that is not a string stays JSON.
func Options(object json.RawMessage) (options []Option) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields) // It is empty if the job has none.
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		option := Option{Capitalize(strings.ReplaceAll(name, "_", " ")), string(fields[name])}
		_ = json.Unmarshal(fields[name], &option.Value) // This unquotes a string, and leaves the rest.
		options = append(options, option)
	}
	return options
}
