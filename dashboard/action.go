package dashboard

import (
	"context"
	"net/http"
	"strings"
)

// quickAction makes an action of a change that returns the page to go to next.
func quickAction(change func(context.Context, *http.Request) (next string, err error)) action {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
		defer cancel()
		next, err := change(ctx, r)
		if err == nil {
			redirect(w, next)
		}
		return err
	}
}

// note is the form's note for the audit log, with where and from whom it came.
func (d *dashboard) note(r *http.Request) string {
	source := "dashboard"
	if d.config.User != nil {
		if user := d.config.User(r); user != "" {
			source += ": " + user
		}
	}
	return strings.TrimSpace(r.PostFormValue("note") + " (" + source + ")")
}

func pauseNotice(paused bool) string {
	if paused {
		return "paused"
	}
	return "resumed"
}
