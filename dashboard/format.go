package dashboard

import (
	"encoding/hex"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/flowtext"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

var formatters = template.FuncMap{
	"ago":          ago,
	"asset":        func(name string) string { return link(name, "v", assetVersion()) },
	"color":        func(state any) string { return catalog.StateOf(fmt.Sprint(state)).Color },
	"count":        count,
	"cut":          cut,
	"form":         form,
	"ended":        func(s jobs.Step) int { return s.Children - s.Live - s.Dead },
	"hex":          func(text string) string { return hex.EncodeToString([]byte(text)) },
	"leftOut":      func(cause string) string { return catalog.LeftOut[cause] },
	"overdue":      func(tick time.Time) bool { return time.Since(tick) > 30*time.Second },
	"perTime":      perTime,
	"stepChildren": flowtext.Children,
	"stepOutcome":  flowtext.Outcome,
	"details":      auditDetails,
	"explain":      func(guarantee string) string { return guarantees[guarantee] },
	"figure":       figure,
	"inDoubt":      catalog.InDoubtReasons,
	"json":         highlight,
	"link":         link,
	"list":         func(items ...any) []any { return items },
	"options":      wording.Options,
	"plural":       func(n int, noun string) string { return english.Plural(n, noun, "") },
	"rate":         rate,
	"reason":       catalog.ReasonOf[jobs.Reason],
	"states":       catalog.StateNames,
	"title":        wording.Capitalize,
	"utc":          func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") },
}

var guarantees = map[string]string{
	"transactional": "The effect commits once, together with the job.",
	"at-least-once": "After a crash the job runs again, so its effect may repeat.",
	"at-most-once":  "After a crash the job is not run again until a person decides.",
}

// link is a URL relative to every page, from a page's name and pairs of name and value. It leaves
// out the empty values.
func link(page string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if name, value := fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]); value != "" {
			query.Set(name, value)
		} else {
			query.Del(name)
		}
	}
	if len(query) == 0 {
		return "./" + page
	}
	return "./" + page + "?" + query.Encode()
}

// number reads a whole number from the URL or the form. One that is missing is zero.
func number(r *http.Request, name string) (int64, error) {
	text := strings.TrimSpace(r.FormValue(name))
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, refusal{http.StatusBadRequest, fmt.Sprintf("The %s must be a whole number, not %q.", name, text)}
	}
	return n, nil
}

// count writes an int or an int64 with its thousands apart.
func count(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) }

// figure is a count that may be an estimate.
func figure(n int64, estimated bool) string {
	if estimated {
		return "~" + short(float64(n))
	}
	return count(n)
}

// short is such as "950", "12.5k" or "3M".
func short(n float64) string {
	unit := ""
	for _, next := range []string{"k", "M", "G"} {
		if n >= 999.5 {
			n, unit = n/1000, next
		}
	}
	return fmt.Sprintf("%.3g%s", n, unit)
}

func rate(n float64) string {
	if n < 10 {
		return fmt.Sprint(math.Round(n*10) / 10)
	}
	return count(int64(math.Round(n)))
}

// perTime writes a rate a second in the smallest unit of time that has one or more.
func perTime(rate float64) string {
	unit := "a second"
	for _, next := range []struct {
		unit  string
		times float64
	}{{"a minute", 60}, {"an hour", 60}, {"a day", 24}} {
		if rate < 0.9995 {
			rate, unit = rate*next.times, next.unit
		}
	}
	return humanize.Commaf(math.Round(rate*1000)/1000) + " " + unit
}

// cut shortens text to at most n characters, and marks that it has.
func cut(n int, text string) string {
	if start := fmt.Sprintf("%.*s", n-1, text); len(start) < len(text) {
		return start + "…"
	}
	return text
}

func ago(t time.Time) string {
	if time.Since(t).Abs() < time.Second {
		return "now"
	}
	return wording.Ago(t, time.Now())
}

func sentence(text string) string { return wording.Capitalize(strings.TrimSuffix(text, ".")) + "." }
