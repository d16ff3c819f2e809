package inspect

import (
	"fmt"
	"strings"
)

// notificationQueue is the server's one queue, which keeps a notification until every listener has read it.
type notificationQueue struct {
	Usage    float64 // the part that is full
	MaxPages float64 `json:"max_pages"`
	Stuck    []struct {
		PID                       int
		Role, Application, Worker string
	}
}

const (
	// Listeners that keep up are a page or two behind.
	heldPages = 16
	// If no stuck session is visible, the queue is a finding only at this usage.
	heldUsage = 0.01
)

func notificationsHeld(f *facts) []Finding {
	queue := f.server.Notifications
	if queue.Usage < heldUsage && (len(queue.Stuck) == 0 || queue.Usage*queue.MaxPages < heldPages) {
		return nil
	}
	evidence := fmt.Sprintf("The queue is %.2g%% full. Once it is full, every transaction that notifies fails, enqueues included.", 100*queue.Usage)
	var terminate []string
	for _, s := range queue.Stuck {
		evidence += fmt.Sprintf(" The session %d of the role %q", s.PID, s.Role)
		if s.Application != "" {
			evidence += fmt.Sprintf(", application %q,", s.Application)
		}
		if s.Worker != "" {
			evidence += fmt.Sprintf(" on worker %s", s.Worker)
		}
		evidence += " has stopped reading."
		terminate = append(terminate, fmt.Sprintf("pg_terminate_backend(%d)", s.PID))
	}
	next := "Find the listener, in any database of the server, as the runbook shows, and end its session."
	if len(terminate) > 0 {
		next = "Resume or kill the frozen process. Or end its session, which loses no job: SELECT " + strings.Join(terminate, ", ")
	}
	return []Finding{{Summary: "A listener holds back Postgres's notification queue", Evidence: evidence, NextStep: next}}
}
