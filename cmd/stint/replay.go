package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/effect"
	"github.com/stintq/stint/jobs"
)

func init() { register(replayCommand) }

func replayCommand() *cobra.Command {
	r := &recovery{verb: "replay", past: "replayed", effect: effect.Replay, act: (*jobs.Scope).Replay, forReplay: true}
	var newKey bool
	r.bulk.Patience = 5 * time.Minute
	cmd := &cobra.Command{
		Use:   "replay [ID...]",
		Short: "Run dead letters again",
		Long: `Make dead letters jobs again, with their ids, keys and options, and fresh attempts.

It fixes the scope, shows it and asks. Each job is replayed once, even if it dies again meanwhile or
someone else replays it too. After Ctrl-C every job is either replayed or still dead.

It leaves out a job that may have had its effect, one whose on_dead follow-up has started, and one
that a later job of its ordering or debounce key has overtaken. --force takes those too.

For --canary and --stop-after-failures, a job has failed as soon as one attempt does.`,
		Example: `  stint replay 812
  stint replay 812 --payload '{"order_id": 42}'
  stint replay --queue charges --error timeout --dry-run
  stint replay --queue charges --canary 5 --rate 50 --stop-after-failures 10 --note "the bank is back"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			payload, err := jsonForOneJob(cmd, "payload", args)
			if err != nil {
				return err
			}
			var repairs []jobs.ActionOption
			if payload != nil {
				repairs = append(repairs, jobs.NewPayload(payload))
			}
			if newKey {
				repairs = append(repairs, jobs.NewOutboundKey())
			}
			if newKey && len(args) != 1 {
				return usageErrorf("--new-outbound-key is for one job: give exactly one id")
			}
			if repairs != nil {
				r.keepsKey = !newKey
				r.actOnOne = func(ctx context.Context, conn jobs.DB, id int64, opts ...jobs.ActionOption) error {
					return jobs.Replay(ctx, conn, id, append(opts, repairs...)...)
				}
			}
			return r.run(cmd, args)
		},
	}
	r.addFlags(cmd)
	cmd.Flags().BoolVar(&r.force, "force", false, "also take jobs that may have had their effect, or were followed up or overtaken")
	cmd.Flags().IntVar(&r.bulk.Canary, "canary", 0, "replay this `many` first, and go on only if they all succeed")
	cmd.Flags().Float64Var(&r.bulk.Rate, "rate", 0, "the most `jobs` a second")
	cmd.Flags().IntVar(&r.bulk.StopAfterFailures, "stop-after-failures", 0, "stop once this `many` replayed jobs have failed")
	durationFlag(cmd, &r.bulk.Patience, "patience", "stop if no watched job ends for this long")
	cmd.Flags().String("payload", "", "repair one job with this `JSON`, @FILE or -; the audit log keeps its old payload")
	cmd.Flags().BoolVar(&newKey, "new-outbound-key", false, "give one job a new outbound key, so that a service takes it for a new request")
	for _, repair := range []string{"payload", "new-outbound-key"} {
		cmd.MarkFlagsMutuallyExclusive(repair, "canary")
		cmd.MarkFlagsMutuallyExclusive(repair, "stop-after-failures")
	}
	return cmd
}

// jsonForOneJob returns the value of a flag that goes with a single id, or nil if it was not given.
func jsonForOneJob(cmd *cobra.Command, name string, args []string) (json.RawMessage, error) {
	flag := cmd.Flag(name)
	if !flag.Changed {
		return nil, nil
	}
	if len(args) != 1 {
		return nil, usageErrorf("--%s is for one job: give exactly one id", name)
	}
	return readJSONArg(cmd, "--"+name, flag.Value.String())
}
