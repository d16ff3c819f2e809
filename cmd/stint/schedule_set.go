package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
)

func scheduleSetCommand() *cobra.Command {
	var flags scheduleFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Make a schedule, or change one",
		Long: `Make a schedule, which needs --cron and --queue, or change what the flags name in one that exists.

--cron is five fields as in crontab (minute, hour, day of month, month, day of week), one of
@hourly, @daily, @weekly, @monthly and @yearly, or "@every" and a duration.`,
		Example: `  stint schedule set nightly --cron "0 3 * * *" --queue ledger --payload '{"close_day": true}'
  stint schedule set nightly --zone Europe/Berlin
  stint schedule set poll --cron "@every 30s" --queue inbox --skip-if-unfinished`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return setSchedule(cmd, args[0], flags, asJSON) },
	}
	flags.define(cmd)
	noteFlag(cmd, &flags.note)
	jsonFlag(cmd, &asJSON)
	return cmd
}

type scheduleFlags struct {
	cron, zone, queue, payload, missed string
	note                               string
	maxMissed                          int
	skip                               bool
}

func (f *scheduleFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.cron, "cron", "", "`when` it ticks")
	flags.StringVar(&f.zone, "zone", "", "the IANA time `zone` in which --cron is read (default UTC)")
	flags.StringVar(&f.queue, "queue", "", "the `queue` that gets its jobs")
	flags.StringVar(&f.payload, "payload", "", "the `JSON` payload of each job, or @FILE, or - for standard input (default {})")
	flags.StringVar(&f.missed, "missed", "", "`which` missed ticks get a job: latest, all or none (default latest)")
	flags.IntVar(&f.maxMissed, "max-missed", 0, "with --missed all, the `number` of recent ticks that do (default 100)")
	flags.BoolVar(&f.skip, "skip-if-unfinished", false, "give a tick no job while the last one waits or runs")
}

// applyTo returns s with the flags that were given, if that is a valid schedule.
func (f scheduleFlags) applyTo(cmd *cobra.Command, s schedule.Schedule) (schedule.Schedule, error) {
	given := cmd.Flags().Changed
	if s.Cron == "" && (!given("cron") || !given("queue")) {
		return s, fmt.Errorf("there is no schedule %q yet, and a new one needs --cron and --queue", s.Name)
	}
	if given("cron") {
		s.Cron = f.cron
	}
	if given("zone") {
		s.Zone = f.zone
	}
	if given("queue") {
		s.Queue = f.queue
	}
	if given("payload") {
		payload, err := readJSONArg(cmd, "--payload", f.payload)
		if err != nil {
			return s, err
		}
		s.Payload = payload
	}
	if given("missed") && schedule.Missed(f.missed) != s.Missed {
		s.Missed, s.MaxMissed = schedule.Missed(f.missed), 0
	}
	if given("max-missed") {
		if s.MaxMissed = f.maxMissed; f.maxMissed == 0 {
			return s, errors.New("--max-missed must be at least 1; for no catching up, use --missed none")
		}
	}
	if given("skip-if-unfinished") {
		s.SkipIfUnfinished = f.skip
	}
	return s, s.Validate()
}

func setSchedule(cmd *cobra.Command, name string, flags scheduleFlags, asJSON bool) error {
	ctx := cmd.Context()
	pool, err := connect(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	before, err := schedule.Get(ctx, pool, name)
	if err != nil && !errors.Is(err, jobs.ErrNotFound) && !errors.Is(err, jobs.ErrInvalid) {
		return err
	}
	before.Name = name
	s, err := flags.applyTo(cmd, before.Schedule)
	if err != nil {
		return usageError{err}
	}
	changed, err := schedule.Set(ctx, pool, s, jobs.Note(flags.note))
	if err != nil {
		return err
	}
	if s.Queue != before.Queue {
		warnIfNew(cmd, pool, s.Queue)
	}

	info, err := schedule.Get(ctx, pool, name)
	if err != nil {
		return err
	}
	sentence := fmt.Sprintf("set schedule %q", name)
	if !changed {
		sentence = fmt.Sprintf("schedule %q is unchanged", name)
	}
	return printOutcome(cmd, asJSON, sentence+"; next: "+nextTicks(info, 3), info)
}
