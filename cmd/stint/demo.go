package main

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/internal/cli/demo"
)

func init() { register(demoCommand) }

func demoCommand() *cobra.Command {
	var config demo.Config
	var asJSON, serve bool
	var address string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Pay 20,000 orders through a crash, and audit the ledger",
		Long: `Enqueue payments from SQL transactions, some rolled back, some repeated and some poisoned.
Pay them with two worker processes, kill one midway, and replay the dead letters. Then run bookings
as flows, kill a worker while it undoes one, and audit both. The exit code is 1 unless every order
was paid exactly once, and every booking was ticketed or undone.

It needs no set-up: with no database given it starts a private Postgres. Given one, it makes a
scratch database on that server, which takes the CREATEDB privilege, and drops it at the end.
With --json the audit goes to standard output, and the story to standard error.

With --serve the shop then stays open, with the dashboard on its live traffic, until Ctrl-C.`,
		Example: `  stint demo
  stint demo --serve
  stint demo --json --database-url postgres://localhost/postgres`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Payments < 1000 || config.Payments > 1_000_000 {
				return usageErrorf("--payments is %d; give 1000 to 1000000", config.Payments)
			}
			if databaseGiven(cmd) || cmd.Flag(databaseFlag).Changed {
				if config.Server, err = databaseConfig(cmd); err != nil {
					return err
				}
			}
			var listener net.Listener
			if serve {
				if !isLoopback(address) {
					return usageErrorf("--listen is %q, but the demo is for this machine only: give a loopback address such as %s", address, defaultAddress)
				}
				// Listen first, so that a port in use fails before the demo runs.
				if listener, err = listen(cmd.Context(), address); err != nil {
					return err
				}
				defer listener.Close()
			} else if cmd.Flag("listen").Changed {
				return usageErrorf("--listen goes with --serve")
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			config.Worker = func() *exec.Cmd { return exec.Command(self, "demo", "worker") }
			if config.Out = cmd.OutOrStdout(); asJSON {
				config.Out = cmd.ErrOrStderr()
			}
			config.Terminal = isTerminal(config.Out) && os.Getenv("TERM") != "dumb"
			config.Color = config.Terminal && os.Getenv("NO_COLOR") == ""
			return runDemo(cmd, config, asJSON, listener)
		},
	}
	cmd.Flags().IntVar(&config.Payments, "payments", 20_000, "the `number` of orders to pay")
	cmd.Flags().BoolVar(&serve, "serve", false, "then serve the dashboard on live traffic, until Ctrl-C")
	cmd.Flags().StringVar(&address, "listen", defaultAddress, "the loopback `ADDRESS` for --serve")
	jsonFlag(cmd, &asJSON)
	cmd.AddCommand(&cobra.Command{
		Use:    "worker",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return demo.Work(cmd.InOrStdin()) },
	})
	return cmd
}

func runDemo(cmd *cobra.Command, config demo.Config, asJSON bool, listener net.Listener) (err error) {
	// By default "| head" would end the process before it had cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx := cmd.Context()

	d, err := demo.Open(ctx, config)
	if errors.Is(err, demo.ErrNoScratch) {
		return withHint(err, "connect as a role with CREATEDB, or give no database (unset DATABASE_URL and PG*) to use a private Postgres")
	}
	if err != nil {
		return err
	}
	var runErr error
	defer func() {
		closeErr := d.Close()
		// A terminal signals the workers too, and the death of one may have been seen first.
		if runErr != nil && cmd.Context().Err() != nil {
			err = cmd.Context().Err()
		}
		if closeErr != nil {
			// Joined to context.Canceled, this error would be reported as a mere interruption.
			if err != nil {
				report(cmd, err)
			}
			err = closeErr
		}
	}()

	audit, runErr := d.Run(ctx)
	if err = runErr; err == nil && asJSON {
		err = printJSON(cmd, audit)
	}
	if err == nil && !audit.Passed {
		return errors.New("the audit failed")
	}
	if err != nil || listener == nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	gate := newGate(listener.Addr().String(), nil, "")
	pages := gate.guard(dashboard.New(d.Pool(), dashboard.Config{AllowChanges: true}))
	group.Go(func() error { return serveHTTP(ctx, listener, pages) })
	group.Go(func() error { return d.Trade(ctx, gate.link(listener.Addr())) })
	return group.Wait()
}
