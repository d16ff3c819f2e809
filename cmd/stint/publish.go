package main

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func init() { register(publishCommand) }

func publishCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "publish TOPIC [JSON]",
		Short: "Enqueue a job on each queue that subscribes to a topic",
		Long: `Enqueue a job on each queue that subscribes to TOPIC, all or none. The payload is JSON, the one
value in @FILE or, with -, on standard input; it is {} if left out. The flags hold for each job.`,
		Example: `  stint publish order.paid '{"order_id": 42}' --idempotency-key order-42-paid`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, arg := args[0], append(args, "{}")[1]
			if arg == "-" && cmd.Flag("metadata").Value.String() == "-" {
				return errStdinTwice
			}
			payload, err := readJSONArg(cmd, "the payload", arg)
			if err != nil {
				return err
			}
			given, err := readJobOptions(cmd)
			if err != nil {
				return err
			}
			return publish(cmd, topic, payload, given, asJSON)
		},
	}
	jobOptionFlags(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func publish(cmd *cobra.Command, topic string, payload json.RawMessage, given *givenOptions, asJSON bool) error {
	pool, err := given.connect(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	made, err := jobs.NewTopic[json.RawMessage](topic).Publish(cmd.Context(), pool, payload, given.options...)
	if err != nil {
		return err
	}
	sentence := "enqueued " + wording.Plural(made, "job")
	if made == 0 {
		all, err := jobs.Subscriptions(cmd.Context(), pool)
		if err != nil {
			return err
		}
		sentence = fmt.Sprintf("enqueued nothing: no queue subscribes to topic %q", topic)
		if slices.ContainsFunc(all, func(s jobs.Subscription) bool { return s.Topic == topic }) {
			sentence = "enqueued nothing new: each subscriber has a job with this key"
		}
	}
	return printOutcome(cmd, asJSON, sentence, map[string]any{"topic": topic, "enqueued": made})
}
