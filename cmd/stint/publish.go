package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() { register(publishCommand) }

func publishCommand() *cobra.Command {
	var flags jobFlags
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
			if arg == "-" && flags.metadata == "-" {
				return errStdinTwice
			}
			payload, err := readJSONArg(cmd, "the payload", arg)
			if err != nil {
				return err
			}
			fields, err := flags.fields(cmd)
			if err != nil {
				return usageError{err}
			}
			return publish(cmd, topic, payload, &flags, fields, asJSON)
		},
	}
	flags.define(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

// options returns as options what [jobFlags.fields] has checked.
func (f *jobFlags) options(fields map[string]any) []jobs.Option {
	opts := []jobs.Option{jobs.Delay(f.delay), jobs.Priority(int(f.priority)), jobs.Metadata(fields["metadata"])}
	if at, ok := fields["run_at"].(time.Time); ok {
		opts = append(opts, jobs.RunAt(at))
	}
	if f.maxAttempts != 0 {
		opts = append(opts, jobs.MaxAttempts(int(f.maxAttempts)))
	}
	for name, option := range map[string]func(string) jobs.Option{
		"idempotency_key": jobs.IdempotencyKey, "debounce_key": jobs.DebounceKey, "ordering_key": jobs.OrderingKey,
		"tenant": jobs.Tenant, "correlation_id": jobs.CorrelationID,
	} {
		if key, ok := fields[name].(string); ok {
			opts = append(opts, option(key))
		}
	}
	return opts
}

func publish(cmd *cobra.Command, topic string, payload json.RawMessage, flags *jobFlags, fields map[string]any, asJSON bool) error {
	pool, err := flags.connect(cmd, fields)
	if err != nil {
		return err
	}
	defer pool.Close()
	made, err := jobs.NewTopic[json.RawMessage](topic).Publish(cmd.Context(), pool, payload, flags.options(fields)...)
	if err != nil {
		return err
	}
	sentence := fmt.Sprintf("enqueued %d jobs", made)
	switch made {
	case 1:
		sentence = "enqueued 1 job"
	case 0:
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
