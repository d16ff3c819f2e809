package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/migrations"
)

func init() { register(migrateCommand) }

func migrateCommand() *cobra.Command {
	var asJSON, asSQL bool
	var from int
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Install or upgrade the schema",
		Long: `Install or upgrade the schema "stint", in one transaction.

It is safe to run at every deploy, and from many hosts at once. It needs no superuser: the
database's owner will do. With --print it connects to nothing, and prints the same work as plain
SQL, for review or for another migration tool.

Run it after a restore or a cut-over too. It repairs missing grants, a schema that was loaded
without its data, sequences that are behind, and job ids that were used twice.`,
		Example: `  stint migrate
  stint migrate --print > install.sql`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asSQL {
				return printMigrations(cmd, from)
			}
			if cmd.Flags().Changed("from") {
				return usageErrorf("--from needs --print")
			}
			return migrate(cmd, asJSON)
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&asSQL, "print", false, "print the SQL instead of running it")
	cmd.Flags().IntVar(&from, "from", 0, "with --print, the `version` that the schema is at (default not installed)")
	cmd.MarkFlagsMutuallyExclusive("json", "print")
	return cmd
}

func printMigrations(cmd *cobra.Command, from int) error {
	script, err := migrations.SQL(from)
	if err != nil {
		return usageError{err}
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), script)
	return err
}

// stateRepaired is the SQLSTATE of the notice that stint._repair gives for each repair.
const stateRepaired = "ST200"

func migrate(cmd *cobra.Command, asJSON bool) error {
	var result struct {
		From     int      `json:"from"`
		To       int      `json:"to"`
		Repaired []string `json:"repaired,omitempty"`
	}
	pool, err := dial(cmd, func(config *pgxpool.Config) {
		config.ConnConfig.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
			if notice.Code == stateRepaired {
				result.Repaired = append(result.Repaired, notice.Detail)
			}
		}
	})
	if err != nil {
		return err
	}
	defer pool.Close()
	if result.From, err = schema.Installed(cmd.Context(), pool); err != nil {
		return err
	}
	if err := migrations.Up(cmd.Context(), pool); err != nil {
		return err
	}
	// Up passes over damage that this role may not repair, so that an application still starts.
	damage, err := schema.FindDamage(cmd.Context(), pool, false)
	if err != nil {
		return err
	}
	if len(damage) > 0 {
		return withHint(fmt.Errorf("the stint schema needs repair: %s", damage[0].Detail),
			"connect to the primary as the schema's owner, and run this again")
	}

	result.To = max(result.From, schema.Version)
	if asJSON {
		return printJSON(cmd, result)
	}
	var text strings.Builder
	for _, detail := range result.Repaired {
		fmt.Fprintf(&text, "repaired: %s\n", escapeControls(detail))
	}
	switch {
	case result.From == 0:
		fmt.Fprintf(&text, "installed the stint schema, version %d\n", result.To)
	case result.From < result.To:
		fmt.Fprintf(&text, "upgraded the stint schema from version %d to %d\n", result.From, result.To)
	default:
		fmt.Fprintf(&text, "the stint schema is up to date, at version %d\n", result.To)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text.String())
	return err
}
