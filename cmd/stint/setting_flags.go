package main

import (
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
)

// settingFlags gives cmd a flag for each setting, and --reset. Once they are parsed, read stores the settings
// that were given in the struct that changes points at, returns those to reset, and says whether there is any of either.
func settingFlags(cmd *cobra.Command, settings []catalog.Setting) (read func(changes any) (reset []string, given bool)) {
	flags := cmd.Flags()
	values := map[string]any{} // pointers, by flag
	for _, s := range settings {
		switch name := s.Flag(); s.Kind {
		case catalog.Bool:
			values[name] = flags.Bool(name, false, s.Help)
		case catalog.Name, catalog.Queue:
			values[name] = flags.String(name, "", s.Help)
		case catalog.Count:
			values[name] = flags.Int(name, 0, s.Help)
		case catalog.Rate:
			values[name] = flags.Float64(name, 0, s.Help)
		case catalog.Duration:
			d := new(time.Duration)
			durationFlag(cmd, d, name, s.Help)
			values[name] = d
		}
	}
	names := flags.StringSlice("reset", nil, "put these `settings` back to their defaults")

	return func(changes any) (reset []string, given bool) {
		for _, s := range settings {
			if flags.Changed(s.Flag()) {
				s.Set(changes, reflect.ValueOf(values[s.Flag()]).Elem().Interface())
				given = true
			}
		}
		for _, name := range *names {
			reset = append(reset, strings.ReplaceAll(strings.TrimSpace(name), "-", "_"))
		}
		return reset, given || len(reset) > 0
	}
}
