package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/stintq/stint/internal/store"
)

// Sleep waits for d, counted from when the flow first gets here.
func Sleep(_ context.Context, f *Flow, name string, d time.Duration) error {
	return f.call(name, func() error {
		s, err := f.reach(name, kindSleep)
		switch {
		case err != nil:
			return err
		case s.State != "":
		case d <= 0:
			f.note(s, stateDone)
		default:
			f.noteWait(s, d)
		}
		return f.await(s)
	})
}

// Await waits for the next signal of the step's name, or of the option [Named], and returns its payload. See
// [jobs.Signal]. A signal that came early is kept, and each is received once.
//
// It returns [ErrTimeout] if none was sent within timeout of when the flow first got here. A timeout of 0 is none.
func Await[T any](_ context.Context, f *Flow, name string, timeout time.Duration, opts ...Option) (payload T, err error) {
	var s *step
	err = f.call(name, func() error {
		if s, _, err = f.reachWith(name, kindAwait, opts, optionNamed); err != nil {
			return err
		}
		if s.State == "" {
			if s.Signals == nil {
				s.Signals = []string{name}
			}
			f.noteWait(s, timeout)
		}
		if err := f.await(s); err != nil {
			return err
		}
		return decode(s, s.Result, &payload)
	})
	if err != nil {
		return payload, err
	}
	return payload, s.timeout()
}

// A Candidate is a [Signal] or a [Child], for [First].
type Candidate interface{ joinWait(*Flow, *step) error }

// A Signal is the name of one, as a [Candidate].
type Signal string

func (name Signal) joinWait(_ *Flow, s *step) error {
	if err := store.CheckName("a signal's name", string(name)); err != nil {
		return misuse(s.Name, "%w", err)
	}
	s.Signals = append(s.Signals, string(name))
	return nil
}

func (c Child) joinWait(f *Flow, s *step) error {
	started, err := f.started(c)
	if err == nil {
		s.Awaits = append(s.Awaits, started.Seq)
	}
	return err
}

// A Winner is what came first.
type Winner struct {
	// Candidate equals one of those given to [First]. A child's answer is in its [Result].
	Candidate Candidate

	flow *Flow
	step *step
}

// Payload decodes that of a signal that has won, as [Await] does. For a child it leaves into alone.
func (w Winner) Payload(into any) error {
	if w.flow == nil {
		return nil
	}
	return w.flow.spoil(decode(w.step, w.step.Result, into))
}

// First waits for the first of several signals and children, with a timeout as for [Await]. Only the winner's
// signal is received, and the other children go on. A child wins by answering, as for [Call], also with a failure.
func First(_ context.Context, f *Flow, name string, timeout time.Duration, candidates ...Candidate) (Winner, error) {
	w := Winner{flow: f}
	err := f.call(name, func() (err error) {
		if w.step, err = f.reach(name, kindFirst); err != nil {
			return err
		}
		if w.step.State == "" {
			if len(candidates) == 0 || slices.Contains(candidates, nil) {
				return misuse(name, "it has no candidate, or one that is nil; give each as a Signal or a Child")
			}
			for _, c := range candidates {
				if err := c.joinWait(f, w.step); err != nil {
					return err
				}
			}
			f.noteWait(w.step, timeout)
		}
		if err := f.await(w.step); err != nil || w.step.State == stateTimedOut {
			return err
		}
		var won struct {
			Winner string `json:"winner"`
			Child  bool   `json:"child"`
		}
		err = json.Unmarshal([]byte(w.step.outcome), &won)
		if w.Candidate = Signal(won.Winner); won.Child {
			w.Candidate = Child(won.Winner)
		}
		return err
	})
	if err != nil {
		return Winner{}, err
	}
	return w, w.step.timeout()
}

func (f *Flow) noteWait(s *step, timeout time.Duration) {
	if timeout != 0 {
		s.TimeoutUs = new(max(timeout, 0).Microseconds())
	}
	f.note(s, stateWaiting)
}

func (s *step) timeout() error {
	if s.State != stateTimedOut {
		return nil
	}
	return fmt.Errorf("step %q: %w", s.Name, ErrTimeout)
}
