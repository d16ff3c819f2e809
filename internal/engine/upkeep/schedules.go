package upkeep

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/tick"
)

// tickHorizon is how near a tick must be for upkeep to wake the scheduler: near enough that a
// quiet schedule costs no statement, and far enough that a slow chore makes no tick late.
const tickHorizon = 2 * rescueEvery

// A scheduler fires the ticks of every schedule, whatever its queue. It does not poll: it sleeps
// until the next tick that it knows of, and upkeep's rescue statement tells of any that is new.
type scheduler struct {
	keeper *Keeper
	caller *conn.Caller
	wake   conn.Signal
	log    zerolog.Logger // for what would repeat every second
	clock  tick.Clock
}

func (s *scheduler) loop(ctx context.Context) {
	for {
		wait, err := s.fire(ctx)
		if err != nil {
			wait = s.caller.Pause()
		}
		if !conn.Sleep(ctx, wait, s.wake) {
			return
		}
	}
}

// fire returns, once no backlog of ticks is left to it, how long it is until the next tick.
func (s *scheduler) fire(ctx context.Context) (time.Duration, error) {
	for {
		var round tick.Round
		err := s.caller.Call(ctx, func(ctx context.Context) (err error) {
			round, err = tick.Fire(ctx, s.keeper.queries, time.Since(s.keeper.startedAt), &s.clock)
			return err
		})
		s.report(round)
		if round.Due {
			s.keeper.Claimer.Sweep() // There may be no notification to do it.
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
		s.keeper.Log.Warn().Str("schedule", gap.Schedule).Str("cause", gap.Cause).Int("ticks", gap.Ticks).
			Time("first", gap.First).Time("last", gap.Last).Msg("schedule skipped ticks")
	}
}

// expect is told how many seconds off the next tick is.
func (s *scheduler) expect(seconds float64) {
	if seconds < tickHorizon.Seconds() {
		s.wake.Send()
	}
}
