// Package logs carries a handler's loggers in its context, and lets zerolog write to a slog.Handler.
package logs

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"
)

// SlogKey finds a handler's *slog.Logger.
type SlogKey struct{}

// KeptKey finds the io.Writer of a handler's kept log, if it has one.
type KeptKey struct{}

// Kept returns the writer of the log that is stored with ctx's job, which goes nowhere else.
func Kept(ctx context.Context) io.Writer {
	if kept, ok := ctx.Value(KeptKey{}).(io.Writer); ok {
		return kept
	}
	return io.Discard
}

var levels = map[zerolog.Level]slog.Level{
	zerolog.TraceLevel: slog.LevelDebug, zerolog.DebugLevel: slog.LevelDebug, zerolog.WarnLevel: slog.LevelWarn,
	zerolog.ErrorLevel: slog.LevelError, zerolog.FatalLevel: slog.LevelError, zerolog.PanicLevel: slog.LevelError,
}

// Zerolog returns a logger that passes its lines to handler. It makes debug lines only if handler wants them now.
func Zerolog(handler slog.Handler) zerolog.Logger {
	least := zerolog.InfoLevel
	if handler.Enabled(context.Background(), slog.LevelDebug) {
		least = zerolog.DebugLevel
	}
	return zerolog.New(writer{handler}).Level(least)
}

type writer struct{ handler slog.Handler }

func (w writer) Write(line []byte) (int, error) { return w.WriteLevel(zerolog.InfoLevel, line) }

func (w writer) WriteLevel(level zerolog.Level, line []byte) (int, error) {
	ctx := context.Background()
	if !w.handler.Enabled(ctx, levels[level]) {
		return len(line), nil
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return 0, err
	}
	message, _ := fields[zerolog.MessageFieldName].(string)
	delete(fields, zerolog.MessageFieldName)
	delete(fields, zerolog.LevelFieldName)

	record := slog.NewRecord(time.Now(), levels[level], message, 0)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		record.AddAttrs(slog.Any(key, native(fields[key])))
	}
	return len(line), w.handler.Handle(ctx, record)
}

// native keeps every digit of an id.
func native(value any) any {
	number, ok := value.(json.Number)
	if !ok {
		return value
	}
	if whole, err := number.Int64(); err == nil {
		return whole
	}
	fraction, _ := number.Float64() // The decoder has checked it.
	return fraction
}
