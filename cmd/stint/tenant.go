package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func init() { register(tenantCommand) }

func tenantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tenant",
		Short: "List, limit and pause single tenants of a queue",
		Example: `  stint tenant list webhooks
  stint tenant set webhooks acme --rate 5
  stint tenant pause webhooks acme`,
	}
	set := &cobra.Command{
		Use: "set QUEUE TENANT", Short: "Give a tenant limits of its own, in place of the queue's for each tenant",
		Example: "  stint tenant set webhooks acme --max-running 2 --rate 5\n  stint tenant set webhooks acme --reset rate",
	}
	readFlags := settingFlags(set, catalog.TenantSettings)
	changeTenant(set, "configured", func(changes *jobs.TenantChanges) (given bool) {
		changes.Reset, given = readFlags(changes)
		return given
	})
	cmd.AddCommand(tenantListCommand(), set,
		tenantPauseCommand("pause", "Keep a tenant's jobs from starting; the other tenants go on", true),
		tenantPauseCommand("resume", "Let a tenant's jobs start again, after a pause or with its breaker open", false))
	return cmd
}

func tenantPauseCommand(verb, short string, paused bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " QUEUE TENANT", Short: short, Example: "  stint tenant " + verb + " webhooks acme"}
	changeTenant(cmd, verb+"d", func(changes *jobs.TenantChanges) bool {
		changes.Paused = &paused
		return true
	})
	return cmd
}

// changeTenant has cmd make the changes that read gives.
func changeTenant(cmd *cobra.Command, past string, read func(*jobs.TenantChanges) (given bool)) {
	var note string
	var asJSON bool
	noteFlag(cmd, &note)
	jsonFlag(cmd, &asJSON)
	cmd.Args = cobra.ExactArgs(2)
	cmd.RunE = withDatabase(func(cmd *cobra.Command, args []string, pool *pgxpool.Pool) error {
		var changes jobs.TenantChanges
		if !read(&changes) {
			return usageErrorf("name a setting to change, such as --rate 5")
		}
		warnIfNew(cmd, pool, args[0])
		if err := jobs.ConfigureTenant(cmd.Context(), pool, args[0], args[1], changes, jobs.Note(note)); errors.Is(err, jobs.ErrInvalid) {
			return usageError{err}
		} else if err != nil {
			return err
		}
		return printOutcome(cmd, asJSON, fmt.Sprintf("%s tenant %q of queue %q", past, args[1], args[0]), map[string]string{"queue": args[0], "tenant": args[1]})
	})
}

func tenantListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list [QUEUE]",
		Short:   "List the tenants that are paused, have limits of their own, or are failing",
		Example: "  stint tenant list webhooks",
		Args:    cobra.MaximumNArgs(1),
		RunE: withDatabase(func(cmd *cobra.Command, args []string, pool *pgxpool.Pool) error {
			tenants, err := jobs.ListTenants(cmd.Context(), pool, append(args, "")[0])
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd, tenants)
			case len(tenants) == 0:
				cmd.PrintErrln("no tenant is paused, limited or failing")
				return nil
			}
			t := newTable(cmd.OutOrStdout(), "QUEUE", "TENANT", "SETTINGS", "FAILURES IN A ROW", "BREAKER")
			for _, tenant := range tenants {
				breaker := ""
				if !tenant.OpenedAt.IsZero() {
					breaker = "opened " + wording.Ago(tenant.OpenedAt, time.Now())
				}
				t.row(tenant.Queue, tenant.Tenant, settingsText(catalog.TenantSettings, tenant), tenant.Failures, breaker)
			}
			return t.flush()
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
