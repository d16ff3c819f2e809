package jobs_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stintq/stint/jobs"
)

// countedPayload counts how often it is encoded. Its commas reach the limit with few bytes.
type countedPayload struct{ encoded *int }

var commas = []byte(`"` + strings.Repeat(",", 20_000) + `"`)

func (p countedPayload) MarshalJSON() ([]byte, error) {
	*p.encoded++
	return commas, nil
}

func TestEnqueueManyStopsEncodingAtItsLimit(t *testing.T) {
	t.Parallel()
	hooked := jobs.WithHook(t.Context(), func(ctx context.Context, _ []*jobs.Outgoing, next func(context.Context) error) error {
		return next(ctx)
	})
	for name, c := range map[string]struct {
		ctx     context.Context
		options []jobs.Option
	}{
		"plain": {t.Context(), nil}, "with options": {t.Context(), []jobs.Option{jobs.Priority(1)}}, "with a hook": {hooked, nil},
	} {
		encoded := 0
		items := make([]jobs.Item[countedPayload], 5000)
		for i := range items {
			items[i] = jobs.Item[countedPayload]{Payload: countedPayload{&encoded}, Options: c.options}
		}
		_, err := jobs.NewQueue[countedPayload]("q").EnqueueMany(c.ctx, nil, items)
		if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), "256 MiB") || encoded > 800 {
			t.Errorf("%s: got %v after %d payloads, want the limit after about 790", name, err, encoded)
		}
	}
}
