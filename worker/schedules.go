package worker

import (
	"context"
	"encoding/json"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/tick"
)

// Tick returns, in UTC, the time of the schedule's tick that made the job. It is the same on every
// attempt and replay, however late those are. ok is false if no schedule made the job.
func (j *Job[A]) Tick() (at time.Time, ok bool) {
	var metadata struct {
		Schedule string    `json:"schedule"`
		Tick     time.Time `json:"tick"`
	}
	if json.Unmarshal(j.Metadata, &metadata) != nil || metadata.Schedule == "" {
		return time.Time{}, false
	}
	return metadata.Tick, !metadata.Tick.IsZero()
}

// tickHorizon is how near a tick must be for upkeep to wake the scheduler: near enough that a
// quiet schedule costs no statement, and far enough that a slow chore makes no tick late.
const tickHorizon = 2 * rescueEvery

// A scheduler fires the ticks of every schedule, whatever its queue. It does not poll: it sleeps
// until the next tick that it knows of, and upkeep's rescue statement tells of any that is new.
type scheduler struct {
	caller
	wake  signal
	log   zerolog.Logger // for what would repeat every second
	clock tick.Clock
}

func newScheduler(r *run) *scheduler {
	return &scheduler{
		caller: caller{run: r, doing: "fire schedules"},
		wake:   newSignal(),
		log:    r.log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute}),
	}
}

func (s *scheduler) loop() {
	// A drain fires only what is due as it starts, or it might never end.
	if s.run.drain {
		return
	}
	for {
		wait, err := s.fire(s.run.alive)
		if err != nil {
			wait = s.pause()
		}
		if !sleep(s.run.alive, wait, s.wake) {
			return
		}
	}
}

// fire returns, once no backlog of ticks is left to it, how long it is until the next tick.
func (s *scheduler) fire(ctx context.Context) (time.Duration, error) {
	for {
		var round tick.Round
		err := s.call(ctx, func(ctx context.Context) (err error) {
			round, err = tick.Fire(ctx, s.run.queries, time.Since(s.run.startedAt), &s.clock)
			return err
		})
		s.report(round)
		if round.Due {
			s.run.news.sweep() // There may be no notification to do it.
		}
		if err != nil || !round.More {
			return round.Wait, err
		}
	}
}

func (s *scheduler) report(round tick.Round) {
	if round.Jump != 0 {
		s.log.Warn().Stringer("jump", round.Jump.Round(time.Second)).Msg("the database's clock has jumped; schedules wait to see whether that lasts")
	}
	for name, err := range round.Unreadable {
		s.log.Error().Err(err).Str("schedule", name).Msg("cannot read a schedule; upgrade this worker, or set the schedule again")
	}
	for _, gap := range round.Gaps {
		s.run.log.Warn().Str("schedule", gap.Schedule).Str("cause", gap.Cause).Int("ticks", gap.Ticks).
			Time("first", gap.First).Time("last", gap.Last).Msg("schedule skipped ticks")
	}
}

// expect is told how many seconds off the next tick is.
func (s *scheduler) expect(seconds float64) {
	if seconds < tickHorizon.Seconds() {
		s.wake.send()
	}
}
