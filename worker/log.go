package worker

import (
	"context"
	"log/slog"

	"github.com/stintq/stint/internal/logs"
)

// Slog returns a logger with the fields of the job whose handler got ctx, as zerolog.Ctx does. It writes to
// the worker's log. For any other context it is [slog.Default].
func Slog(ctx context.Context) *slog.Logger {
	if logger, ok := ctx.Value(logs.SlogKey{}).(*slog.Logger); ok {
		return logger
	}
	return slog.Default()
}
