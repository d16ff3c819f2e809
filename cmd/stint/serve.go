package main

import (
	"net/http"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/metrics"
)

func init() { register(serveCommand) }

const defaultAddress = "127.0.0.1:8080"

type serveOptions struct {
	address     string
	metricsOnly bool
	hosts       []string
	dashboard   dashboard.Config
	metrics     metrics.Config
}

func serveCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the dashboard, /metrics for Prometheus, and /healthz",
		Long: `Serve the dashboard, /metrics for Prometheus, and /healthz.

The dashboard is read-only unless --allow-changes is given, which needs "operator" access; otherwise
"reader" is enough. It always asks for a login: the password in ` + passwordVariable + `, or, on
loopback with none set, the token in the link that is printed at each start.
/metrics and /healthz never ask for one: they name queues, and show nothing of any job.

The figures come from the database, so alerts fire even when every worker is down. It starts and goes
on while the database is down too, and then reports stint_up 0.`,
		Example: `  stint serve
  stint serve --allow-changes
  stint serve --listen :8080 --metrics-only`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	cmd.Flags().StringVar(&o.address, "listen", defaultAddress, "the `ADDRESS` to listen on; with no host, as in :8080, every interface")
	cmd.Flags().BoolVar(&o.dashboard.AllowChanges, "allow-changes", false, "let the dashboard change jobs, flows, queues and schedules")
	cmd.Flags().BoolVar(&o.dashboard.HidePayloads, "hide-payloads", false, "show no payload, result, checkpoint or metadata")
	cmd.Flags().StringSliceVar(&o.hosts, "allow-host", nil, "on loopback, also answer to this `NAME`, such as a reverse proxy's")
	cmd.Flags().BoolVar(&o.metricsOnly, "metrics-only", false, "serve no dashboard, and so need no password")
	cmd.Flags().IntVar(&o.metrics.MaxQueues, "max-queues", 500, "the most queues in /metrics")
	cmd.MarkFlagsMutuallyExclusive("metrics-only", "allow-changes")
	return cmd
}

func (o *serveOptions) run(cmd *cobra.Command) error {
	if o.metrics.MaxQueues < 1 {
		return usageErrorf("--max-queues is %d; give at least 1", o.metrics.MaxQueues)
	}
	if err := checkAddress(o.address); err != nil {
		return err
	}
	gate := newGate(o.address, o.hosts, os.Getenv(passwordVariable))
	if !gate.loopback && gate.isToken && !o.metricsOnly {
		return usageErrorf("other machines can reach %s, so the dashboard needs a password: set %s, or add --metrics-only", o.address, passwordVariable)
	}
	config, err := databaseConfig(cmd)
	if err != nil {
		return err
	}
	usePoolerSafeMode(config) // The database may be down, so it cannot be asked whether a pooler is in front.
	pool, err := pgxpool.NewWithConfig(cmd.Context(), config)
	if err != nil {
		return err
	}
	defer pool.Close()
	listener, err := listen(cmd.Context(), o.address)
	if err != nil {
		return err
	}

	handler := metrics.Handler(pool, o.metrics)
	if o.metricsOnly {
		cmd.PrintErrf("serving http://%s/metrics\n", listener.Addr())
	} else {
		// With a pool of their own, slow pages cannot keep a scrape waiting.
		pages, err := pgxpool.NewWithConfig(cmd.Context(), config.Copy())
		if err != nil {
			return err
		}
		defer pages.Close()
		o.dashboard.User = gate.user
		mux := http.NewServeMux()
		mux.Handle("/metrics", handler)
		mux.Handle("/healthz", handler)
		mux.Handle("/", gate.guard(dashboard.New(pages, o.dashboard)))
		handler = mux
		cmd.PrintErrf("serving the dashboard at %s with /metrics and /healthz\n", gate.link(listener.Addr()))
	}
	if err := pool.Ping(cmd.Context()); err != nil && cmd.Context().Err() == nil {
		report(cmd, withHint(err, databaseHint))
	}
	return serveHTTP(cmd.Context(), listener, handler)
}
