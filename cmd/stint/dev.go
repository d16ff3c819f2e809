package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/localpg"
	_ "github.com/stintq/stint/internal/localpg/download" // for a machine with no Postgres
	"github.com/stintq/stint/migrations"
)

func init() { register(devCommand) }

func devCommand() *cobra.Command {
	var dir string
	var asJSON bool
	var work workOptions
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a private Postgres with the schema installed",
		Long: `Run a private Postgres with the schema installed, and print its URL, until Ctrl-C.

Its data and URL are kept in a folder for the next run: delete the folder to start afresh. It uses
the Postgres in STINT_PG_BIN, else an installed one, else a download, and listens on loopback only.

With --config it also does what "stint work" does, on that database. A program gets its URL only
if its queue has env: {DATABASE_URL: "${DATABASE_URL}"}.`,
		Example: `  stint dev
  stint dev --dir /tmp/stint
  stint dev --config stint.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return usageErrorf("--dir is empty")
			}
			if cmd.Flags().Changed(databaseFlag) {
				return usageErrorf(`"stint dev" starts its own database, and takes no --%s`, databaseFlag)
			}
			if err := work.checkIfGiven(cmd); err != nil {
				return err
			}
			server, err := localpg.Start(cmd.Context(), localpg.Config{Dir: dir})
			if err != nil {
				return err
			}
			return errors.Join(serveDev(cmd, server, dir, asJSON, &work), server.Stop())
		},
	}
	cmd.Flags().StringVar(&dir, "dir", ".stint", "the `folder` that keeps the database")
	jsonFlag(cmd, &asJSON)
	work.flags(cmd, "")
	return cmd
}

func serveDev(cmd *cobra.Command, server *localpg.Server, dir string, asJSON bool, work *workOptions) error {
	err := migrateURL(cmd.Context(), server.URL())
	if err != nil {
		return err
	}
	if asJSON {
		err = printJSON(cmd, map[string]string{"url": server.URL(), "dir": dir})
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), server.URL())
		cmd.PrintErrf("\nPostgres is running in %s until Ctrl-C. In another terminal:\n\n  export DATABASE_URL='%s'\n\n", dir, server.URL())
	}
	if err != nil {
		return err
	}
	if work.file == nil {
		return server.Wait(cmd.Context())
	}

	if err := work.loadFor(server.URL()); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	died := make(chan error, 1)
	go func() {
		died <- server.Wait(ctx)
		stop()
	}()
	cmd.SetContext(ctx)
	// The database is new, and its user needs it running to make the functions that the file names.
	work.tolerateSQL = true
	err = work.run(cmd)
	stop()
	return errors.Join(err, <-died)
}

func migrateURL(ctx context.Context, url string) error {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	return migrations.Up(ctx, pool)
}
