package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/cli/config"
	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/internal/stderr"
	"github.com/stintq/stint/worker"
)

func init() { register(workCommand) }

func workCommand() *cobra.Command {
	var work workOptions
	var check bool
	cmd := &cobra.Command{
		Use:   "work",
		Short: "Run a worker from a file, with no Go",
		Long: `Run a worker from a file. Each queue's handler is a SQL statement, a URL or a program:

  name: shop
  queues:
    ledger:
      sql: SELECT post_to_ledger($1)
    hooks:
      http: https://example.com/hooks
      guarantee: at-least-once
      timeout: 10s
    thumbnails:
      command: [./thumbnail.sh, --small]
      guarantee: at-least-once
  schedules:
    nightly: {cron: "0 3 * * *", queue: ledger, payload: {close_day: true}}

SIGTERM, SIGHUP or Ctrl-C lets running jobs finish, and SIGTERM or Ctrl-C after that stops at once.
Logs go to stderr: readable on a terminal, and JSON otherwise.`,
		Example: `  stint work --config stint.yaml --check
  stint work --config stint.yaml --listen :9090
  stint work --config stint.yaml --drain`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := work.load(); err != nil {
				return err
			}
			if !check {
				return work.run(cmd)
			}
			f := work.file
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s is valid (queues: %d, schedules: %d, subscriptions: %d)\n",
				escapeControls(f.Path), len(f.Queues), len(f.Schedules), len(f.Subscriptions))
			return err
		},
	}
	work.flags(cmd, "stint.yaml")
	cmd.Flags().BoolVar(&check, "check", false, "only validate the file; this needs no database")
	cmd.MarkFlagsMutuallyExclusive("check", "drain")
	return cmd
}

// workOptions is what "stint work" and "stint dev" share.
type workOptions struct {
	path, listen, logLevel string
	drain                  bool
	// tolerateSQL makes a statement that the database refuses a warning.
	tolerateSQL bool

	file *config.File
}

func (o *workOptions) flags(cmd *cobra.Command, defaultPath string) {
	cmd.Flags().StringVarP(&o.path, "config", "c", defaultPath, "the YAML `file` of queues and their handlers")
	cmd.Flags().BoolVar(&o.drain, "drain", false, "exit once no job of the file's queues is due or running")
	cmd.Flags().StringVar(&o.listen, "listen", "", "serve /metrics, /healthz and /livez at this `address`, such as :9090; /metrics needs reader access too")
	cmd.Flags().StringVar(&o.logLevel, "log-level", "info", "the least `level` to log: debug, which shows every job, info, warn or error")
}

func (o *workOptions) load() (err error) {
	switch {
	case o.path == "":
		return usageErrorf("--config is empty")
	case !slices.Contains([]string{"debug", "info", "warn", "error"}, o.logLevel):
		return usageErrorf("--log-level is %q; give debug, info, warn or error", o.logLevel)
	}
	o.file, err = config.Load(o.path)
	if errors.Is(err, fs.ErrNotExist) {
		return withHint(err, `name the file with --config; "stint work --help" shows one to start from`)
	}
	return err
}

// loadFor is load with DATABASE_URL set for the worker and the file.
func (o *workOptions) loadFor(url string) error {
	if err := os.Setenv("DATABASE_URL", url); err != nil {
		return err
	}
	return o.load()
}

// checkIfGiven finds mistakes before "stint dev" has started its database.
func (o *workOptions) checkIfGiven(cmd *cobra.Command) error {
	if cmd.Flags().Changed("config") {
		return o.loadFor("postgres://not-started.invalid")
	}
	for _, flag := range []string{"drain", "listen", "log-level"} {
		if cmd.Flags().Changed(flag) {
			return usageErrorf("--%s needs --config", flag)
		}
	}
	return nil
}

// run works until cmd's context ends, or the queues are drained.
func (o *workOptions) run(cmd *cobra.Command) (err error) {
	defer func() {
		if !o.drain && errors.Is(err, context.Canceled) {
			err = nil // It was told to stop while it was starting.
		}
	}()
	cmd.SetErr(stderr.Log) // Like the log, the final error must not block on a full pipe.
	log := newLogger(o.logLevel)
	ctx := log.WithContext(cmd.Context())
	pool, err := connect(cmd, o.sizePool)
	if err != nil {
		return err
	}
	defer pool.Close()
	// A queue's env can pass these on, even where a flag has overridden them.
	o.file.Secrets.AddDatabase(pool.Config().ConnConfig.Password, databaseURL(cmd), os.Getenv("DATABASE_URL"))
	o.file.Secrets.AddDatabase(os.Getenv("PGPASSWORD"))
	if err := o.file.CheckStatements(ctx, pool); err != nil && o.tolerateSQL && ctx.Err() == nil {
		log.Warn().Err(err).Msg("a queue's jobs will fail until the database has what its statement needs")
	} else if err != nil {
		return err
	}

	o.file.Inherit(os.Environ(), pool.Config().ConnConfig.Password)
	if err := o.prepareCommands(ctx); err != nil {
		return err
	}
	defer handler.ReapOrphans()()

	settings := o.file.Worker
	settings.Logger = &log
	w, err := worker.New(pool, settings, o.file.Handlers()...)
	if err != nil {
		return err
	}
	if o.listen != "" {
		stop, err := serveProbes(ctx, o.listen, pool, w)
		if err != nil {
			return err
		}
		defer stop()
	}
	stopDeclaring, err := o.file.Apply(ctx, pool)
	if err != nil {
		return err
	}
	defer stopDeclaring()
	defer context.AfterFunc(ctx, func() {
		zerolog.Ctx(ctx).Info().Msg("stopping once running jobs finish; a second signal stops at once")
		stopDeclaring() // now, so that a successor need not wait for those jobs
	})()
	if o.drain {
		return w.Drain(ctx)
	}
	return w.Run(ctx)
}

func (o *workOptions) prepareCommands(ctx context.Context) error {
	for _, q := range o.file.Queues {
		command, ok := q.Kind.(*handler.Command)
		if !ok {
			continue
		}
		command.Stopping = ctx.Done()
		// A drain would wait for ever for jobs that it cannot start.
		if o.drain {
			if err := command.CheckInterpreter(); err != nil {
				return fmt.Errorf("queue %q: %w", q.Name, o.file.Secrets.HideIn(err))
			}
		}
	}
	return nil
}

func (o *workOptions) sizePool(pool *pgxpool.Config) {
	if !strings.Contains(pool.ConnString(), "pool_max_conns") {
		pool.MaxConns = int32(min(o.file.Connections(), math.MaxInt32))
	}
}
