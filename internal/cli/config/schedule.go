package config

import (
	"strings"

	"github.com/stintq/stint/internal/cron"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
)

func readSchedule(v value) schedule.Schedule {
	before := len(v.problems)
	s := schedule.Schedule{Name: v.keyAsName()}
	// Cron and zone are checked on their own, so that a mistake is reported on its line.
	understood := v.fields(fields{
		"cron": func(v value) {
			s.Cron = v.word()
			_, err := cron.Parse(s.Cron, "")
			v.failOn(err, "a cron string")
		},
		"zone": func(v value) {
			s.Zone = v.word()
			_, err := cron.Parse("@daily", s.Zone)
			v.failOn(err, "a time zone")
		},
		"queue":   func(v value) { s.Queue = v.name() },
		"payload": func(v value) { s.Payload = v.payload() },
		"missed": func(v value) {
			s.Missed = schedule.Missed(v.choice(string(schedule.Latest), string(schedule.All), string(schedule.None)))
		},
		"max_missed":         func(v value) { s.MaxMissed = v.count(maxCount) },
		"skip_if_unfinished": func(v value) { s.SkipIfUnfinished = v.boolean() },
	})
	switch {
	case !understood || len(v.problems) > before:
	case s.Cron == "":
		v.fail(`it needs "cron", such as "0 3 * * *" or "@every 30s"`)
	case s.Queue == "":
		v.fail(`it needs "queue", the queue that gets its jobs`)
	default:
		if err := s.Validate(); err != nil {
			v.fail("%s", strings.TrimPrefix(err.Error(), jobs.ErrInvalid.Error()+": "))
		}
	}
	return s
}
