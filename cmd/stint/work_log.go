package main

import (
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/stderr"
)

// newLogger writes to stderr: for a person on a terminal, and otherwise as JSON.
func newLogger(level string) zerolog.Logger {
	var out io.Writer = stderr.Log
	if isatty.IsTerminal(os.Stderr.Fd()) {
		out = readable(out)
	}
	least, _ := zerolog.ParseLevel(level)
	return zerolog.New(out).Level(least).With().Timestamp().Logger()
}

// readable quotes any value that a terminal would act on.
func readable(out io.Writer) zerolog.ConsoleWriter {
	return zerolog.ConsoleWriter{
		Out:           out,
		TimeFormat:    time.TimeOnly,
		FieldsOrder:   []string{"queue", "job_id", "attempt"},
		FieldsExclude: []string{"worker", "event"},
		FormatPrepare: func(fields map[string]any) error {
			for _, name := range []string{"duration", "delay"} {
				if number, ok := fields[name].(json.Number); ok {
					ms, _ := number.Float64()
					fields[name] = time.Duration(ms * float64(time.Millisecond)).Round(time.Millisecond).String()
				}
			}
			return nil
		},
	}
}
