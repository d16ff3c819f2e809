package flow

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/secret"
)

// A kind and a state are as in stint.steps.
type (
	kind  string
	state string
)

const (
	kindStep        kind = "step"
	kindAtLeastOnce kind = "at_least_once"
	kindCall        kind = "call"
	kindStart       kind = "start"
	kindCallMany    kind = "call_many"
	kindSleep       kind = "sleep"
	kindAwait       kind = "await"
	kindFirst       kind = "first"

	stateDone     state = "done"
	stateBegun    state = "begun"
	stateWaiting  state = "waiting"
	stateFailed   state = "failed"
	stateTimedOut state = "timed_out"
	stateErased   state = "erased"
)

// A step is written as stint._record_steps reads it.
type step struct {
	Seq         int             `json:"seq"`
	Name        string          `json:"name"`
	Kind        kind            `json:"kind"`
	State       state           `json:"state"`
	Result      json.RawMessage `json:"result,omitzero"`
	BeganUs     *int64          `json:"began_us,omitzero"`
	EndedUs     *int64          `json:"ended_us,omitzero"`
	TimeoutUs   *int64          `json:"timeout_us,omitzero"`
	Signals     []string        `json:"signals,omitzero"`
	Awaits      []int           `json:"awaits,omitzero"`
	ChildIDs    []int64         `json:"child_ids,omitzero"`
	Regardless  bool            `json:"regardless,omitzero"`
	UndoQueue   string          `json:"undo_queue,omitzero"`
	UndoPayload string          `json:"undo_payload,omitzero"`

	outcome      string
	began, ended time.Time
	// reached and awaited are about this pass.
	reached, awaited bool
}

// canStandFor reports whether the record still serves if the code has changed its step to kind k.
func (s *step) canStandFor(k kind) bool {
	either := func(a, b kind) bool { return s.Kind == a && k == b || s.Kind == b && k == a }
	return s.Kind == k || either(kindCall, kindStart) || either(kindStep, kindAtLeastOnce) && s.State == stateDone
}

const (
	resumeSQL = `SELECT awaited, settled, names, kinds, states, results, outcomes FROM stint._resume_flow($1::bigint, $2::bigint)`

	fenceSQL = `$2::bigint, CASE WHEN ` + execute.SameTx + ` THEN $3::bigint END`
	saveSQL  = `SELECT stint._save_flow(` + fenceSQL + `, $4::text::jsonb, nullif($5::integer, 0), $6::boolean)`
	endSQL   = `SELECT stint._end_flow(` + fenceSQL + `, $4::text, $5::bigint, $6::text::jsonb, $7::text::jsonb)`
)

// resume begins a pass, with the steps that are on record.
func resume(t *execute.Task) (*Flow, error) {
	a := t.Attempts[0]
	f := &Flow{task: t, attempt: a, goroutine: goroutine()}
	var names, kinds, states, outcomes []string
	var results [][]byte
	if a.Resumes {
		var settled bool
		err := t.Legs.Read(execute.Statement{SQL: resumeSQL, Args: []any{a.ID, a.Token}},
			&f.awaited, &settled, &names, &kinds, &states, &results, &outcomes)
		if err == nil && settled {
			err = t.Legs.Commit(nil)
		}
		if err != nil {
			return nil, err
		}
	}
	f.steps = make(map[string]*step, len(names))
	steps := make([]step, len(names))
	for i, name := range names {
		steps[i] = step{Seq: i + 1, Name: name, Kind: kind(kinds[i]), State: state(states[i]), Result: results[i], outcome: outcomes[i]}
		f.steps[name] = &steps[i]
		if err := f.count(name, len(results[i])); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *Flow) count(name string, bytes int) error {
	if f.bytes += bytes; f.bytes > maxResultsBytes {
		return overLimit(name, "16 MiB of results")
	}
	return nil
}

// note has s go in with the next commit.
func (f *Flow) note(s *step, to state) {
	if s.State = to; to == stateDone {
		s.ended = time.Now()
	}
	f.unsaved = append(f.unsaved, s)
}

// finish notes that s has returned v.
func (f *Flow) finish(s *step, v any) error {
	result, err := jsonb.Append(nil, v, jsonb.MaxPayload)
	if err != nil {
		return misuse(s.Name, "its result cannot be stored: %w; store the data, and return a reference to it", err)
	}
	if err := f.count(s.Name, len(result)); err != nil {
		return err
	}
	s.Result = result
	f.note(s, stateDone)
	return nil
}

// decode reads a result from its JSON in the first pass too, so that every pass sees the same value.
func decode(s *step, result []byte, into any) error {
	fix := "repair the step or the code, and replay"
	if s.Kind == kindCallMany {
		fix = "change the code and replay, or discard the flow"
	}
	var err error
	switch {
	case s.State == stateErased:
		err = fmt.Errorf("step %q: its result was erased; %s", s.Name, fix)
	case len(result) > 0:
		if err = json.Unmarshal(result, into); err != nil {
			err = fmt.Errorf("step %q: its result does not fit %v; %s: %w",
				s.Name, reflect.TypeOf(into), fix, secret.Quoting("it cannot be decoded", err))
		}
	}
	if err != nil {
		return &fatalError{err, job.ReasonUndecodable}
	}
	return nil
}

// save is the end of a leg that is not the last. The flow keeps its lease unless it awaits a step.
func (f *Flow) save(steps []*step, awaits int) execute.LastStatement {
	return func(_ *execute.Task, xid string, _ time.Time) execute.Statement {
		args := []any{xid, f.attempt.ID, f.attempt.Token, encode(steps), awaits, awaits == f.awaited}
		return execute.Statement{SQL: saveSQL, Args: args}
	}
}

func (f *Flow) end(t *execute.Task, xid string, began time.Time) execute.Statement {
	return execute.Statement{SQL: endSQL, Args: append(execute.AcknowledgeArgs(t, xid, began), encode(f.unsaved))}
}

func encode(steps []*step) string {
	now := time.Now()
	ago := func(at time.Time) *int64 {
		if at.IsZero() {
			return nil
		}
		return new(now.Sub(at).Microseconds())
	}
	for _, s := range steps {
		s.BeganUs, s.EndedUs = ago(s.began), ago(s.ended)
	}
	text, _ := json.Marshal(append([]*step{}, steps...)) // Each result has been encoded once already.
	return string(text)
}
