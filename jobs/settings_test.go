package jobs_test

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func TestEverySettingIsSetReadAndReset(t *testing.T) {
	t.Parallel()
	url, ctx := testdb.URL(t), t.Context()
	pool := testdb.Connect(t, testdb.Role(t, url, "operator"))
	defaults := must(jobs.GetSettings(ctx, pool, "q"))
	wantErr(t, jobs.Configure(ctx, pool, "q", jobs.Changes{
		Owner: new("payments"), Paused: new(true), MaxRunning: new(1), MaxRunningPerTenant: new(2), Rate: new(0.5), Burst: new(3),
		LimitGroup: new("bank"), MaxDepth: new(4), MaxDebounce: new(1500 * time.Millisecond), HoldOnDead: new(true),
		RatePerTenant: new(1.5), BreakAfter: new(5), BreakGrace: new(time.Hour),
		OnDead: new("alerts"), KeepFinished: new(time.Duration(0)), KeepKeys: new(1_000_000 * time.Hour),
	}, jobs.Note("launch")), nil)
	wantEqual(t, must(jobs.ListSettings(ctx, pool)), []jobs.Settings{{
		Name: "q", Owner: "payments", Paused: true, MaxRunning: 1, MaxRunningPerTenant: 2, Rate: 0.5, Burst: 3, LimitGroup: "bank",
		RatePerTenant: 1.5, BreakAfter: 5, BreakGrace: time.Hour,
		MaxDepth: 4, MaxDebounce: 1500 * time.Millisecond, HoldOnDead: true, OnDead: "alerts", KeepKeys: 1_000_000 * time.Hour,
	}})
	wantRow(t, pool, "launch", `SELECT note FROM stint.audit_log WHERE queue = 'q'`)

	all := testdb.Value[[]string](t, pool, `
		SELECT array_agg(k) FROM stint.queues AS q, jsonb_object_keys(to_jsonb(q)) AS k WHERE k !~ '^(_.*|name|guarantee)$'`)
	wantErr(t, jobs.Configure(ctx, pool, "q", jobs.Changes{Reset: all}), nil)
	wantEqual(t, must(jobs.GetSettings(ctx, pool, "q")), defaults)

	testdb.Exec(t, pool, `SELECT stint.configure_queue('q', '{"keep_keys": "1000 years"}')`)
	wantEqual(t, must(jobs.GetSettings(ctx, pool, "q")).KeepKeys, time.Duration(math.MaxInt64).Truncate(time.Second))
}

func TestABadSettingChangesNothing(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for _, changes := range []jobs.Changes{
		{MaxRunning: new(-1)}, {MaxDepth: new(0)}, {Rate: new(0.0)}, {Rate: new(math.NaN())}, {KeepKeys: new(-time.Second)},
		{OnDead: new("q")}, {Owner: new("a\x00")}, {Reset: []string{"colour"}}, {Burst: new(1), Reset: []string{"burst"}},
	} {
		changes.Paused = new(true)
		wantErr(t, jobs.Configure(t.Context(), pool, "q", changes), jobs.ErrInvalid)
	}
	wantRow(t, pool, "0", `SELECT count(*) FROM stint.queues`)
}

func TestNoJobOfAPausedQueueIsClaimed(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	wantErr(t, jobs.Pause(t.Context(), pool, "q"), nil)
	id := put(t, pool, "q").ID
	wantEqual(t, testdb.Lease(t, pool, "q"), []int64{})
	wantErr(t, jobs.Resume(t.Context(), pool, "q"), nil)
	wantEqual(t, testdb.Lease(t, pool, "q"), []int64{id})
}

func TestSettingsInJSONHaveSecondsAndComeBack(t *testing.T) {
	t.Parallel()
	given := jobs.Settings{
		Name: "q", Guarantee: "transactional", Owner: "o", Paused: true, MaxRunning: 1, MaxRunningPerTenant: 2, Rate: 0.5, Burst: 3,
		LimitGroup: "g", MaxDepth: 4, MaxDebounce: 1500 * time.Millisecond, HoldOnDead: true, OnDead: "d", KeepFinished: time.Hour, KeepKeys: time.Minute,
	}
	text := must(json.Marshal(given))
	var fields map[string]any
	var back jobs.Settings
	wantErr(t, errors.Join(json.Unmarshal(text, &fields), json.Unmarshal(text, &back)), nil)
	wantEqual(t, fields["max_debounce_seconds"], any(1.5))
	wantEqual(t, len(fields), reflect.TypeOf(given).NumField())
	wantEqual(t, back, given)
}
