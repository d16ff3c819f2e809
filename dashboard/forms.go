package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
)

// An action makes the change that a form asks for.
type action func(context.Context, *http.Request) (outcome, error)

// An outcome is what came of a form. It is kept in the database, under the form's token.
type outcome struct {
	// Next is the page to go to, and Notice what that says, once.
	Next   string `json:"next"`
	Notice string `json:"notice,omitzero"`
	// Unchanged says that the notice is no good news.
	Unchanged bool `json:"unchanged,omitzero"`
	// Run is set for a long action, which work does after the answer.
	Run  *run `json:"run,omitzero"`
	work func(context.Context, *runner) error

	// again is the form, to show with why it was refused.
	again *view
}

// A record is an outcome as stint._read_form returns it.
type record struct {
	outcome
	Marked, Stopping, Silent bool
}

var errUnknownFate = refusal{http.StatusConflict, "This form was sent before, and its answer was lost. The audit log shows whether the change was made."}

// form is the address to which a form is sent. Its token makes sending it twice safe.
func form(page string, pairs ...any) string { return link(page, append(pairs, "form", rand.Text())...) }

// once runs act the first time that its form is sent, and gives every repeat the same answer.
func (d *dashboard) once(w http.ResponseWriter, r *http.Request, act action) error {
	// A second click has the browser drop the first request, whose change must not be cut short for that.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), queryTimeout)
	defer cancel()
	token := cmp.Or(r.FormValue("form"), rand.Text())
	if err := store.CheckName("a form's token", token); err != nil {
		return err
	}
	earlier, err := d.awaitTurn(ctx, token)
	if err != nil {
		return err
	} else if earlier != nil {
		redirect(w, earlier.location(token))
		return nil
	}

	out, err := act(ctx, r)
	if out.again != nil || err != nil && statusOf(err) < http.StatusInternalServerError {
		_, _ = store.Queries(d.db).SaveForm(ctx, db.SaveFormParams{Token: token}) // Failing that, a repeat gets errUnknownFate.
		if out.again != nil {
			d.render(w, r, out.again)
		}
		return err
	}
	if err == nil {
		_, err = d.save(ctx, token, out)
	}
	if err != nil {
		return err
	}
	if out.work != nil {
		go d.run(context.WithoutCancel(ctx), token, out)
	}
	redirect(w, out.location(token))
	return nil
}

// awaitTurn returns nil if the form is this request's to act on, and otherwise what came of it.
func (d *dashboard) awaitTurn(ctx context.Context, token string) (*record, error) {
	for {
		if first, err := store.Queries(d.db).BeginForm(ctx, token); first || err != nil {
			return nil, err
		}
		earlier, err := d.read(ctx, token, "")
		if err != nil || earlier != nil && earlier.Next != "" {
			return earlier, err
		}
		select {
		case <-ctx.Done():
			return nil, errUnknownFate
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (o outcome) location(token string) string {
	switch {
	case o.Run != nil:
		return link("run", "id", token)
	case strings.Contains(o.Next, "?"):
		return o.Next + "&done=" + token
	}
	return o.Next + "?done=" + token
}

func (d *dashboard) save(ctx context.Context, token string, out outcome) (goOn bool, err error) {
	text, _ := json.Marshal(out) // It has only numbers and text.
	return store.Queries(d.db).SaveForm(ctx, db.SaveFormParams{Token: token, Outcome: string(text)})
}

// read returns nil for a form that is not known.
func (d *dashboard) read(ctx context.Context, token, mark string) (*record, error) {
	if err := store.CheckName("a form's token", token); err != nil {
		return nil, err
	}
	return store.Decode[*record](store.Queries(d.db).ReadForm(ctx, db.ReadFormParams{Token: token, Mark: mark}))
}

// notice is what a change has to report, for the first page that asks. So no link can put words on a page.
func (d *dashboard) notice(r *http.Request) outcome {
	if token := r.URL.Query().Get("done"); token != "" && d.config.AllowChanges {
		if found, err := d.read(r.Context(), token, "shown"); err == nil && found != nil && found.Marked {
			return found.outcome
		}
	}
	return outcome{}
}

// note is the form's note for the audit log, with where and from whom it came.
func (d *dashboard) note(r *http.Request) string {
	source := "dashboard"
	if d.config.User != nil {
		if user := d.config.User(r); user != "" {
			source += ": " + user
		}
	}
	return strings.TrimSpace(r.FormValue("note") + " (" + source + ")")
}

func pauseNotice(what string, paused bool) string {
	if paused {
		return what + " is paused."
	}
	return what + " is resumed."
}

// formJSON reads a field that must be JSON.
func formJSON(r *http.Request, name string) (value json.RawMessage, err error) {
	text := r.FormValue(name)
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), &value)); ok {
		line, cause := 1+strings.Count(text[:min(int(syntax.Offset), len(text))], "\n"), syntax.Error()
		if strings.HasPrefix(cause, "unexpected end") {
			cause = "it is empty, or a bracket or a quote is not closed"
		}
		return nil, refusal{http.StatusBadRequest, fmt.Sprintf("The %s is not JSON: %s, on line %d.", name, cause, line)}
	}
	return value, nil
}

// optionalJSON is formJSON for a field that may be left empty, and is then nil.
func optionalJSON(r *http.Request, name string) (any, error) {
	if strings.TrimSpace(r.FormValue(name)) == "" {
		return nil, nil
	}
	return formJSON(r, name)
}

// formTime reads a field of the type datetime-local as UTC. One that is empty is zero.
func formTime(r *http.Request, name string) (time.Time, error) {
	text := strings.TrimSpace(r.FormValue(name))
	for _, layout := range []string{"", "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339Nano} {
		if at, err := time.Parse(layout, text); err == nil && text == "" {
			return time.Time{}, nil
		} else if err == nil {
			return at, nil
		}
	}
	return time.Time{}, refusal{http.StatusBadRequest, fmt.Sprintf("The time %q cannot be read; write it as 2030-01-31T09:00, in UTC.", text)}
}
