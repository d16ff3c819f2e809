package main

import (
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() {
	register(subscribeCommand)
	register(unsubscribeCommand)
	register(subscriptionsCommand)
}

func subscribeCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "subscribe TOPIC QUEUE",
		Short:   "Give a queue a job for all that is published to a topic",
		Example: "  stint subscribe order.paid receipts",
		Args:    cobra.ExactArgs(2),
		RunE: withDatabase(func(cmd *cobra.Command, args []string, pool *pgxpool.Pool) error {
			topic, queue := args[0], args[1]
			added, err := jobs.NewTopic[json.RawMessage](topic).Subscribe(cmd.Context(), pool, jobs.NewQueue[json.RawMessage](queue))
			if err != nil {
				return err
			}
			sentence := fmt.Sprintf("queue %q already subscribes to topic %q", queue, topic)
			if added {
				sentence = fmt.Sprintf("subscribed queue %q to topic %q", queue, topic)
				warnIfNew(cmd, pool, queue)
			}
			return printOutcome(cmd, asJSON, sentence, map[string]any{"topic": topic, "queue": queue, "changed": added})
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func unsubscribeCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "unsubscribe TOPIC QUEUE",
		Short:   "End a queue's subscription; the jobs that it has made stay",
		Example: "  stint unsubscribe order.paid receipts",
		Args:    cobra.ExactArgs(2),
		RunE: withDatabase(func(cmd *cobra.Command, args []string, pool *pgxpool.Pool) error {
			topic, queue := args[0], args[1]
			removed, err := jobs.NewTopic[json.RawMessage](topic).Unsubscribe(cmd.Context(), pool, jobs.NewQueue[json.RawMessage](queue))
			if err != nil {
				return err
			}
			if !removed {
				return withHint(fmt.Errorf("queue %q does not subscribe to topic %q", queue, topic), `"stint subscriptions" shows those that exist`)
			}
			return printOutcome(cmd, asJSON, fmt.Sprintf("unsubscribed queue %q from topic %q", queue, topic),
				map[string]any{"topic": topic, "queue": queue, "changed": true})
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func subscriptionsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "subscriptions",
		Short:   "List which queues subscribe to which topics",
		Example: "  stint subscriptions",
		Args:    cobra.NoArgs,
		RunE: withDatabase(func(cmd *cobra.Command, _ []string, pool *pgxpool.Pool) error {
			all, err := jobs.Subscriptions(cmd.Context(), pool)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd, all)
			case len(all) == 0:
				cmd.PrintErrln(`there are no subscriptions; "stint subscribe" makes one`)
				return nil
			}
			t := newTable(cmd.OutOrStdout(), "TOPIC", "QUEUE")
			for _, s := range all {
				t.row(s.Topic, s.Queue)
			}
			return t.flush()
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
