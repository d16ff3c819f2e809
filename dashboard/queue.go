package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

type queuePage struct {
	Status   inspect.QueueStatus
	Settings jobs.Settings
	Findings findings
	Span     inspect.Span
	Charts   []chart
	Sampled  bool
	Tenants  []tenantRow
	// MoreTenants counts the tenants with settings or failures that the page leaves out.
	MoreTenants int
	// Group has the limits that the queue shares, if it is in a limit group.
	Group struct {
		Queues     int
		MaxRunning int `json:"max_running"`
		PerTenant  int `json:"per_tenant"`
		Rate       float64
	}
}

// A settingRow is one line of a queue's settings. Its Text is empty if the setting is unset.
type settingRow struct {
	Label, Text string
	IsQueue     bool
}

// SettingRows leaves out the settings that the page's heading shows.
func (p *queuePage) SettingRows() (rows []settingRow) {
	for _, s := range catalog.QueueSettings {
		row := settingRow{Label: s.Label, IsQueue: s.Kind == catalog.Queue}
		switch value := s.Get(p.Settings).(type) {
		case bool:
			row.Text = map[bool]string{true: "yes", false: "no"}[value]
		case string:
			row.Text = value
		case int:
			row.Text = count(value)
		case float64:
			row.Text = perTime(value)
		case time.Duration:
			row.Text = inspect.Seconds(value.Seconds()).String()
		}
		if row.Label != "" {
			rows = append(rows, row)
		}
	}
	return rows
}

func (d *dashboard) queue(r *http.Request) (*view, error) {
	name := r.FormValue("name")
	p := &queuePage{Status: inspect.QueueStatus{Queue: name}, Span: cmp.Or(inspect.Span(r.FormValue("span")), inspect.Hour)}
	if err := d.checkQueue(r.Context(), name); err != nil {
		return nil, err
	}
	var diagnosis *inspect.Diagnosis
	var history *inspect.Series
	var group errgroup.Group
	group.Go(func() (err error) { diagnosis, err = inspect.Doctor(r.Context(), d.db); return err })
	group.Go(func() (err error) { history, err = inspect.History(r.Context(), d.db, name, p.Span); return err })
	group.Go(func() error { return cmp.Or(d.readLimits(r.Context(), p), d.readTenants(r.Context(), p)) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(diagnosis.Queues, func(q inspect.QueueStatus) bool { return q.Queue == name }); i >= 0 {
		p.Status = diagnosis.Queues[i]
	}
	p.Findings = foldFindings(slices.DeleteFunc(diagnosis.Findings, func(f inspect.Finding) bool { return f.Queue != name }))
	p.Charts, p.Sampled = queueCharts(history), history.Estimated
	return &view{template: "queue", Title: name, Section: "overview", Live: true, Page: p}, nil
}

// checkQueue refuses a name that has no job and no settings, so that a typo looks like no healthy queue.
func (d *dashboard) checkQueue(ctx context.Context, name string) error {
	names, err := inspect.QueueNames(ctx, d.db)
	if err = cmp.Or(store.CheckQueue(name), err); err != nil || slices.Contains(names, name) {
		return err
	}
	text := fmt.Sprintf("There is no queue %q. One exists once it has had a job, a worker or a setting.", name)
	return noQueue{refusal{http.StatusNotFound, text}, wording.Closest(name, names)}
}

func (d *dashboard) readLimits(ctx context.Context, p *queuePage) (err error) {
	if p.Settings, err = jobs.GetSettings(ctx, d.db, p.Status.Queue); err != nil || p.Settings.LimitGroup == "" {
		return err
	}
	text, err := store.Queries(d.db).GroupLimits(ctx, p.Settings.LimitGroup)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), &p.Group)
}

func queueCharts(history *inspect.Series) []chart {
	type point = inspect.Point
	axis := timeAxis{history.Until, history.Step.Duration(), len(history.Points)}
	level := func(value func(point) int64) []float64 {
		return column(history.Points, func(p point) float64 { return float64(value(p)) })
	}
	flow := func(name, class string, value func(point) int64) series {
		return series{Name: name, Class: class, values: axis.perMinute(level(value))}
	}
	failures := func(name, class string, value func(point) int64) series {
		return series{Name: name, Class: class, sparse: true, values: axis.perMinute(level(value))}
	}
	// A percentile of zero means that no attempt ended.
	took := func(name, class string, value func(point) inspect.Seconds) series {
		return series{Name: name, Class: class, values: column(history.Points, func(p point) float64 { return cmp.Or(float64(value(p)), math.NaN()) })}
	}
	return []chart{
		newChart("In and out", "jobs per minute", axis, rates,
			flow("in", "second", func(p point) int64 { return p.Arrived }),
			flow("out", "main", func(p point) int64 { return p.Succeeded + p.Died })),
		newChart("Backlog", "jobs ready or running", axis, counts,
			series{Name: "backlog", Class: "main", values: level(func(p point) int64 { return p.Backlog })}),
		newChart("Wait", "from due to started", axis, times,
			took("p99", "second", func(p point) inspect.Seconds { return p.WaitP99 }),
			took("p50", "main", func(p point) inspect.Seconds { return p.WaitP50 })),
		newChart("Run time", "of one attempt", axis, times,
			took("p99", "second", func(p point) inspect.Seconds { return p.RunP99 }),
			took("p50", "main", func(p point) inspect.Seconds { return p.RunP50 })),
		newChart("Failures", "per minute", axis, rates,
			failures("leases lost", "second", func(p point) int64 { return p.LeasesLost }),
			failures("retried", "warn", func(p point) int64 { return p.Retried }),
			failures("died", "bad", func(p point) int64 { return p.Died })),
	}
}

func (d *dashboard) pauseQueue(paused bool) action {
	return func(ctx context.Context, r *http.Request) (outcome, error) {
		name := r.FormValue("name")
		err := d.checkQueue(ctx, name)
		if err == nil {
			err = jobs.Configure(ctx, d.db, name, jobs.Changes{Paused: &paused}, jobs.Note(d.note(r)))
		}
		return outcome{Next: link("queue", "name", name, "span", r.FormValue("span")), Notice: pauseNotice("The queue", paused)}, err
	}
}
