package flow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/store"
)

const (
	maxSteps        = 10_000
	maxWaits        = 1000
	maxResultsBytes = 16 << 20
)

// A Flow is one pass through a flow's function. It is for that function's goroutine alone.
type Flow struct {
	task      *execute.Task
	attempt   *job.Attempt
	goroutine string
	// inCall is held during each call, and from the function's return on.
	inCall sync.Mutex
	// spoiled is a failure that the pass ends with, whatever the function does.
	spoiled atomic.Pointer[error]

	steps map[string]*step
	// unsaved are the steps that go in with the next commit.
	unsaved      []*step
	waits, bytes int

	// halt is what every call returns once one has failed or has to wait.
	halt error
	// awaits is the seq of the step that the flow has to wait for, and awaited of the one that it last waited for.
	awaits, awaited int
}

// call is the frame of each of the package's calls. An error from body stops the pass.
func (f *Flow) call(name string, body func() error) error {
	if !f.inCall.TryLock() {
		return f.spoil(misuse(name, "it was called inside another step, from a second goroutine, or after the flow's "+
			"function had returned; call steps one after another, and use Start for parallel work"))
	}
	defer f.inCall.Unlock()
	if spoiled := f.spoiled.Load(); spoiled != nil {
		return *spoiled
	}
	if f.halt != nil {
		return f.halt
	}
	// If the function recovers from a step's panic, that step's writes must still not commit.
	f.halt = errPanicked
	f.halt = body()
	if _, fatal := errors.AsType[*fatalError](f.halt); fatal {
		return f.spoil(f.halt)
	}
	return f.halt
}

var errPanicked = errors.New("a step panicked")

// spoil may be called from any goroutine, and inside a step. It passes nil through.
func (f *Flow) spoil(err error) error {
	if err != nil {
		f.spoiled.CompareAndSwap(nil, &err)
	}
	return err
}

// reach returns the step of that name, which has no state yet if it is not on record.
func (f *Flow) reach(name string, k kind) (*step, error) {
	s := f.steps[name]
	switch {
	case s == nil:
		return f.add(name, k)
	case s.reached:
		return nil, misuse(name, "the name is used twice in one pass; give each step its own, as with a loop's index")
	case !s.canStandFor(k):
		return nil, misuse(name, "it is on record as %s, and is now %s; give the new step another name", s.Kind, k)
	}
	s.reached = true
	return s, nil
}

func (f *Flow) add(name string, k kind) (*step, error) {
	if err := store.CheckName("its name", name); err != nil {
		return nil, misuse(name, "%w", err)
	}
	if len(f.steps) == maxSteps {
		return nil, overLimit(name, "10,000 steps")
	}
	if err := f.checkGoroutine(name); err != nil {
		return nil, err
	}
	s := &step{Seq: len(f.steps) + 1, Name: name, Kind: k, reached: true}
	f.steps[name] = s
	return s, nil
}

// checkGoroutine is too slow for steps that are on record, which do nothing that two goroutines could spoil.
func (f *Flow) checkGoroutine(name string) error {
	if goroutine() != f.goroutine {
		return misuse(name, "it was called from a second goroutine; use Start or CallMany for parallel work")
	}
	return nil
}

// goroutine is the start of the caller's stack trace, such as "goroutine 7 ".
func goroutine() string {
	var trace [32]byte
	id, _, _ := bytes.Cut(trace[:runtime.Stack(trace[:], false)], []byte("["))
	return string(id)
}

// await stops the pass at s, unless s has its outcome.
func (f *Flow) await(s *step) error {
	if !s.awaited {
		s.awaited = true
		if f.waits++; f.waits > maxWaits {
			return overLimit(s.Name, "1,000 waits")
		}
	}
	if s.State != stateWaiting {
		return nil
	}
	f.awaits = s.Seq
	return fmt.Errorf("step %q: %w", s.Name, ErrWaiting)
}

// conclude takes what the flow's function returned, and says how its last leg ends.
func (f *Flow) conclude(err error) error {
	f.inCall.Lock()
	switch spoiled := f.spoiled.Load(); {
	case spoiled != nil:
		return *spoiled
	case f.awaits != 0:
		f.task.Last, f.task.Legs.Suspends = f.save(f.unsaved, f.awaits), true
		f.attempt.Result, f.attempt.ResultErr = "", nil
		return nil
	}
	f.task.Last = f.end
	return cmp.Or(err, f.halt)
}
