package main

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/metrics"
	"github.com/stintq/stint/worker"
)

// serveProbes serves /livez, /healthz and /metrics until stop is called. The worker is not healthy once ctx
// has ended, or while it cannot run a queue's jobs.
func serveProbes(ctx context.Context, address string, pool *pgxpool.Pool, work *worker.Worker) (stop func(), err error) {
	log := zerolog.Ctx(ctx)
	probes := metrics.Handler(pool, metrics.Config{Logger: log})
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch health := r.URL.Path == "/healthz"; {
		case r.URL.Path == "/livez":
			// A worker that is still starting has no loops yet, and exits by itself if it cannot start.
			if stuck := work.Health().Stuck; stuck != "" {
				http.Error(w, "stuck: this worker has ceased to "+stuck, http.StatusServiceUnavailable)
			} else {
				_, _ = io.WriteString(w, "ok\n")
			}
		case health && ctx.Err() != nil:
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case health && work.Ready() != nil:
			// The cause may name paths, hosts or roles, and this page has no login.
			http.Error(w, "unready: this worker cannot run a queue's jobs; its log says why", http.StatusServiceUnavailable)
		default:
			probes.ServeHTTP(w, r)
		}
	})

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, withHint(err, "give --listen a free address, such as :9090 or localhost:9090")
	}
	log.Info().Stringer("address", listener.Addr()).Msg("serving /metrics and /healthz")
	warnUnlessReader(ctx, pool)
	server := &http.Server{
		Handler: handler, ErrorLog: stdlog.New(log, "", 0),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error().Err(err).Msg("stopped serving /metrics and /healthz")
		}
	}()
	return func() { _ = server.Close() }, nil
}

// warnUnlessReader does not stop the worker, whose address may be there for /healthz alone.
func warnUnlessReader(ctx context.Context, pool *pgxpool.Pool) {
	var role string
	var reads bool
	err := pool.QueryRow(ctx, `SELECT quote_literal(current_user), has_table_privilege('stint.queue_status', 'SELECT')`).Scan(&role, &reads)
	if err == nil && !reads {
		zerolog.Ctx(ctx).Warn().Msgf("/metrics needs reader access, which worker access does not include, and has only stint_up 0 "+
			"until the schema's owner runs SELECT stint.grant_access(%s, 'reader')", role)
	}
}
