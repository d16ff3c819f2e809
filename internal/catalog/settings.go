package catalog

import (
	"reflect"
	"strings"
	"time"
)

// A Kind says which values a setting takes.
type Kind int

// The kinds, with their types in Go and in SQL.
const (
	Bool     Kind = iota + 1 // bool, boolean
	Name                     // string, text: 1 to 128 bytes
	Queue                    // string, text: the name of another queue
	Count                    // int, integer: 1 or more
	Rate                     // float64, double precision: jobs a second
	Duration                 // time.Duration, interval: not negative
)

// A Setting is a column of stint.queues, stint.tenants or stint.settings.
type Setting struct {
	Name    string // of the column, and of the key in the config file
	Field   string // of jobs.Settings and jobs.Changes, or of their counterparts
	Kind    Kind
	Default any    // nil if the setting is unset by default
	Label   string // in the dashboard's list; empty leaves it out
	Help    string // for its flag; a word in backquotes names the argument
}

const day = 24 * time.Hour

// QueueSettings is in the order that the command and the dashboard show them.
var QueueSettings = []Setting{
	{"paused", "Paused", Bool, false, "", "keep jobs from starting"},
	{"owner", "Owner", Name, nil, "", "the `name` of who answers for its dead letters"},
	{"max_running", "MaxRunning", Count, nil, "Max running", "the most jobs that run at once, across all workers"},
	{"max_running_per_tenant", "MaxRunningPerTenant", Count, nil, "Per tenant", "the same for each tenant"},
	{"rate", "Rate", Rate, nil, "Rate", "the most jobs that start in a second, such as 20 or 0.5"},
	{"burst", "Burst", Count, nil, "Burst", "how many may start at once under --rate (default a tenth of it)"},
	{"rate_per_tenant", "RatePerTenant", Rate, nil, "Rate per tenant", "the most jobs of one tenant that start in a second"},
	{"break_after", "BreakAfter", Count, nil, "Break after", "hold a tenant's jobs once this many different ones fail in a row"},
	{"break_grace", "BreakGrace", Duration, day, "Break grace", "for how long a held tenant's failures use no attempt (default 1d)"},
	{"limit_group", "LimitGroup", Name, nil, "Limit group", "share running and rate limits with the queues of this `group`"},
	{"max_depth", "MaxDepth", Count, nil, "Max depth", "refuse enqueues while the queue has this many jobs"},
	{"max_debounce", "MaxDebounce", Duration, nil, "Max debounce", "the longest that debouncing puts a job off"},
	{"hold_on_dead", "HoldOnDead", Bool, false, "Hold on dead", "let a dead letter keep its ordering key's turn"},
	{"on_dead", "OnDead", Queue, nil, "On dead", "enqueue a job on this `queue` for each dead letter"},
	{"keep_finished", "KeepFinished", Duration, day, "Keep finished", "how long finished jobs are kept (default 1d)"},
	{"keep_keys", "KeepKeys", Duration, 30 * day, "Keep keys",
		"how long a key and its result are kept after the job ends (default 30d)"},
}

// TenantSettings are those that one tenant of a queue can have.
var TenantSettings = []Setting{
	{"paused", "Paused", Bool, false, "", "keep its jobs from starting"},
	{"max_running", "MaxRunning", Count, nil, "Max running", "the most of its jobs that run at once, across all workers"},
	{"rate", "Rate", Rate, nil, "Rate", "the most of its jobs that start in a second, such as 20 or 0.5"},
	{"burst", "Burst", Count, nil, "Burst", "how many may start at once under its rate (default a tenth of it)"},
}

// GlobalSettings are those that belong to no one queue.
var GlobalSettings = []Setting{
	{"keep_audit", "KeepAudit", Duration, nil, "", "how long an entry of the audit log is kept (default for good)"},
}

// Flag is the setting's name on the command line.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Name, "_", "-") }

// Get returns the setting's value in a struct of settings or of changes, or nil if it is unset there.
func (s Setting) Get(from any) any {
	field := reflect.ValueOf(from).FieldByName(s.Field)
	if field.IsZero() && (s.Default == nil || field.Kind() == reflect.Pointer) {
		return nil
	}
	return reflect.Indirect(field).Interface()
}

// Set stores value, which has the Go type of s.Kind, in the struct of settings or of changes that to points at.
func (s Setting) Set(to, value any) {
	field := reflect.ValueOf(to).Elem().FieldByName(s.Field)
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
	}
	reflect.Indirect(field).Set(reflect.ValueOf(value))
}
