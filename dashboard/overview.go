package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/inspect"
)

type overviewPage struct {
	Findings findings
	Queues   []queueRow
	Total    inspect.QueueStatus
	Chart    chart
	// Any says that there are queues, also if none matches. Calm says that none has dead letters or is paused over jobs.
	Any, Calm, NoSchema bool
	Match, Sort         string
}

// Columns are the sortable ones, as their key and their title.
func (*overviewPage) Columns() [][2]string {
	return [][2]string{
		{"ready", "Ready"}, {"oldest", "Oldest"}, {"running", "Running"}, {"scheduled", "Scheduled"}, {"in", "In/min"}, {"out", "Out/min"}, {"dead", "Dead"},
	}
}

// weight is what the table is sorted by, highest first. By default that is how much a queue needs attention.
func (p *overviewPage) weight(q inspect.QueueStatus, findings int) float64 {
	switch p.Sort {
	case "name":
		return 0
	case "ready":
		return float64(q.Ready)
	case "oldest":
		return float64(q.OldestReady)
	case "running":
		return float64(q.Running)
	case "scheduled":
		return float64(q.Scheduled)
	case "in":
		return q.InPerMinute
	case "out":
		return q.OutPerMinute
	case "dead":
		return float64(q.Dead)
	}
	return float64(4*min(findings, 1) + 2*oneIf(q.Paused) + oneIf(q.Dead > 0))
}

type queueRow struct {
	inspect.QueueStatus
	Trend []series
}

// findings keeps a long list from pushing the queues off the screen.
type findings struct{ First, Rest []inspect.Finding }

func foldFindings(all []inspect.Finding) findings {
	const shown = 4
	if len(all) <= shown+1 {
		return findings{First: all}
	}
	return findings{all[:shown], all[shown:]}
}

func (d *dashboard) overview(r *http.Request) (*view, error) {
	var diagnosis *inspect.Diagnosis
	var throughput chart
	var trends map[string][]series
	var activityErr error
	var group errgroup.Group
	group.Go(func() (err error) { diagnosis, err = inspect.Doctor(r.Context(), d.db); return err })
	group.Go(func() error { throughput, trends, activityErr = d.drawActivity(r.Context()); return nil })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	p := &overviewPage{Findings: foldFindings(diagnosis.Findings), Chart: throughput, Any: len(diagnosis.Queues) > 0, Calm: true,
		Match: r.FormValue("match"), Sort: r.FormValue("sort")}
	found := map[string]int{}
	for _, f := range diagnosis.Findings {
		found[f.Queue]++
		p.NoSchema = p.NoSchema || f.Check == "schema_outdated" || f.Check == "grants_lost"
	}
	v := &view{template: "overview", Title: "Overview", Section: "overview", Live: true, Page: p}
	// With no schema there is no activity to read, and the diagnosis says what to do.
	if len(diagnosis.Queues) == 0 {
		return v, nil
	}
	if activityErr != nil {
		return nil, activityErr
	}

	for _, q := range diagnosis.Queues {
		if strings.Contains(strings.ToLower(q.Queue+"\n"+q.Owner), strings.ToLower(strings.TrimSpace(p.Match))) {
			p.Queues = append(p.Queues, queueRow{q, trends[q.Queue]})
		}
		addStatus(&p.Total, q)
		p.Calm = p.Calm && q.Dead == 0 && (!q.Paused || q.Ready == 0)
	}
	slices.SortStableFunc(p.Queues, func(a, b queueRow) int {
		return cmp.Compare(p.weight(b.QueueStatus, found[b.Queue]), p.weight(a.QueueStatus, found[a.Queue]))
	})
	return v, nil
}

// drawActivity draws the past hour of all queues together, and of each by itself.
func (d *dashboard) drawActivity(ctx context.Context) (chart, map[string][]series, error) {
	activity, err := readActivity(ctx, d.db)
	if err != nil {
		return chart{}, nil, err
	}
	axis := timeAxis{activity.Until, time.Minute, 60}
	total, trends := make([]minute, axis.steps), map[string][]series{}
	for queue, minutes := range activity.Queues {
		for i, m := range minutes {
			total[i].Succeeded += m.Succeeded
			total[i].Failed += m.Failed
		}
		trends[queue] = trend(axis, minutes)
	}
	return newChart("Attempts", "per minute, all queues", axis, rates, outcomes(axis, total)...), trends, nil
}

func outcomes(axis timeAxis, minutes []minute) []series {
	return []series{
		{Name: "succeeded", Class: "main", values: axis.perMinute(column(minutes, func(m minute) float64 { return float64(m.Succeeded) }))},
		{Name: "failed", Class: "bad", sparse: true, values: axis.perMinute(column(minutes, func(m minute) float64 { return float64(m.Failed) }))},
	}
}

// trend is a queue's hour in a table's cell.
func trend(axis timeAxis, minutes []minute) (drawn []series) {
	both := outcomes(axis, minutes)
	top := max(highest(both[0].values), highest(both[1].values))
	for _, s := range both {
		if highest(s.values) > 0 {
			s.draw(axis, top)
			drawn = append(drawn, s)
		}
	}
	return drawn
}

func addStatus(total *inspect.QueueStatus, q inspect.QueueStatus) {
	total.Waiting += q.Waiting
	total.Ready += q.Ready
	total.Running += q.Running
	total.Scheduled += q.Scheduled
	total.Dead += q.Dead
	total.InPerMinute += q.InPerMinute
	total.OutPerMinute += q.OutPerMinute
	total.DiedPerMinute += q.DiedPerMinute
	total.RetriedPerMinute += q.RetriedPerMinute
	total.OldestReady = max(total.OldestReady, q.OldestReady)
	total.Estimated = append(total.Estimated, q.Estimated...)
}
