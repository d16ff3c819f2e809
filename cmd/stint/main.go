// Stint installs, feeds and inspects a job queue that lives in a Postgres database.
//
// Run "stint help" for its commands.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/stderr"
)

// version is set for a release, with -ldflags "-X main.version=...".
var version string

// commands builds each subcommand. A command's file adds its own, from init.
var commands []func() *cobra.Command

func register(command func() *cobra.Command) { commands = append(commands, command) }

func main() { os.Exit(run(os.Args[1:])) }

// run returns the exit code: 0 for success, 1 for a failure, 2 for wrong usage.
func run(args []string) int {
	// A closing terminal sends SIGHUP twice, through its shell and through the kernel, so that signal
	// only ever ends the context. Under nohup it stays ignored.
	hungUp := context.Background()
	if !signal.Ignored(syscall.SIGHUP) {
		var stop context.CancelFunc
		hungUp, stop = signal.NotifyContext(hungUp, syscall.SIGHUP)
		defer stop()
	}
	defer stderr.Log.Flush()
	// The first signal ends the command's context, and a second one the process.
	// Restore the default handlers before cancelling, or a quick second signal would be lost.
	signalled, stop := signal.NotifyContext(hungUp, os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	context.AfterFunc(signalled, func() {
		stop()
		cancel(context.Cause(signalled))
	})

	root := newRoot()
	addCompletions(root)
	root.SetArgs(args)
	// Whatever cobra refuses before a command's own code starts is wrong usage.
	started := false
	onStart(root, func() { started = true })
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !started {
		err = usageError{err}
	}
	return report(cmd, err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "stint",
		Short: "A job queue that lives in your Postgres database",
		Long: `stint is a job queue that lives in your Postgres database.

The database comes from --database-url, DATABASE_URL or the PG* variables, in that order.
The exit code is 0 for success, 1 for a failure and 2 for wrong usage.`,
		Example: `  stint demo
  stint migrate --database-url postgres://localhost/app`,
		Version:       releaseVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("stint {{.Version}}\n")
	root.PersistentFlags().String(databaseFlag, "", "the database's `URL` (default $DATABASE_URL, then the PG* variables)")
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

// onStart arranges for f to be called as cmd, or any command below it, begins its work.
func onStart(cmd *cobra.Command, f func()) {
	if work := cmd.RunE; work != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			f()
			return work(cmd, args)
		}
	} else if cmd.HasParent() && cmd.HasSubCommands() {
		// Cobra would answer a group's misspelled subcommand with its help, and exit 0.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error {
			return fmt.Errorf("%q needs a subcommand", cmd.CommandPath())
		}
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, f)
	}
}

func releaseVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
