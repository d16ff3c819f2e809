package inspect

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stintq/stint/jobs"
)

// wantTrace compares a timeline, written as "JOB KIND[ ATTEMPT][ CAUSE]" for each event.
func (s *system) wantTrace(of string, want ...string) *Timeline {
	s.t.Helper()
	timeline, err := Trace(s.t.Context(), s.reader, of)
	if err != nil {
		s.t.Fatal(err)
	}
	var got []string
	for _, e := range timeline.Events {
		got = append(got, strings.TrimSpace(strings.Replace(fmt.Sprint(e.JobID, " ", e.Kind, " ", e.Attempt, " ", e.FailureKind+string(e.Reason)), " 0 ", " ", 1)))
	}
	if got, want := strings.Join(got, ", "), strings.Join(want, ", "); got != want {
		s.t.Errorf("trace of %s:\n got %s\nwant %s", of, got, want)
	}
	return timeline
}

func TestTraceFollowsAJobThroughAReplayToItsChild(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("q", 1, ``)
	s.enqueue("unrelated", 1, ``)
	s.claim("q", 1)
	s.fail(`{"delay_us": 0}`)
	s.claim("q", 1)
	s.fail(`{"reason": "exhausted"}`)
	life := []string{"1 enqueued", "1 started 1", "1 failed 1 error", "1 started 2", "1 failed 2 error", "1 dead exhausted"}
	s.wantTrace("1", life...)

	s.exec(`SELECT stint.replay(1, note => 'fixed')`)
	life = append(life, "1 replayed")
	s.wantTrace("1", append(life, "1 ready 1")...)
	s.claim("q", 1)
	s.wantTrace("1", append(life, "1 running 1")...)

	s.exec(`SELECT stint._acknowledge(1, 1, 'host:1', 1, '{"receipt": 9007199254740993}')`)
	s.enqueue("child", 1, `'correlation_id', '1', `+tomorrow)
	life = append(life, "1 started 1", "1 succeeded 1", "3 enqueued", "3 scheduled 1")
	s.wantTrace("3", life...)
	timeline := s.wantTrace("1", life...)
	if events := timeline.Events; timeline.Jobs != 2 || events[2].Error != "boom" || events[6].Note != "fixed" || events[6].By == "" ||
		events[8].Result != `{"receipt": 9007199254740993}` {
		t.Error(show(timeline))
	}
}

func TestTraceShowsWhatPeopleDid(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("q", 2, `'correlation_id', 'order-42'`)
	s.claim("q", 2)
	s.fail(`{"reason": "permanent"}`)
	s.exec(`SELECT stint.resolve(1), stint.discard(2)`)
	s.enqueue("q", 1, `'correlation_id', 'order-42'`)
	s.exec(`SELECT stint.cancel(3)`)
	s.wantTrace("order-42", "1 enqueued", "2 enqueued", "1 started 1", "1 failed 1 error", "1 dead permanent",
		"2 started 1", "2 failed 1 error", "2 dead permanent", "1 resolved", "2 discarded", "3 enqueued", "3 cancelled")
}

func TestTraceOfAHugeCorrelationKeepsTheJobAskedFor(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("q", 1500, `'correlation_id', 'import'`)
	timeline, err := Trace(t.Context(), s.reader, "1500")
	if err != nil {
		t.Fatal(err)
	}
	if last := timeline.Events[len(timeline.Events)-1]; timeline.Truncated || timeline.Jobs != 1500 || last.JobID != 1500 ||
		len(timeline.Events) != 2 || len(timeline.Groups) != 1 || timeline.Groups[0].Jobs != 1499 {
		t.Errorf("truncated is %v with %d jobs, ending in %s", timeline.Truncated, timeline.Jobs, show(last))
	}
}

func TestTraceOfNothing(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("q", 1, ``)
	for of, want := range map[string]error{
		"2": jobs.ErrNotFound, "01": jobs.ErrNotFound, "99999999999999999999": jobs.ErrNotFound, "' OR true --": jobs.ErrNotFound,
		"": jobs.ErrInvalid, "a\x00": jobs.ErrInvalid,
	} {
		if _, err := Trace(t.Context(), s.reader, of); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", of, err, want)
		}
	}
}
