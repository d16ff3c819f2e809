package outbound

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stintq/stint/internal/requests"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/worker"
)

const (
	minRetryAfter = time.Second
	maxRetryAfter = 24 * time.Hour

	maxErrorBody = 64 << 10
	maxExcerpt   = 4 << 10
)

// A StatusError is a reply other than a 2xx.
type StatusError struct {
	StatusCode int
	Header     http.Header
	// Body is the first 64 KiB, as UTF-8. It is empty if they took more than a second to arrive.
	Body string
}

// Error has the status and the first 4 KiB of the body. A worker stores it whole, and logs only the status.
func (e *StatusError) Error() string {
	text := strings.TrimSpace(e.Body)
	if text == "" || e.StatusCode/100 == 3 {
		return e.status()
	}
	if len(text) > maxExcerpt {
		text = strings.ToValidUTF8(text[:maxExcerpt], "") + "…"
	}
	return e.status() + ": " + text
}

func (e *StatusError) status() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
	if e.StatusCode/100 == 3 {
		return status + ": redirects are not followed; give the final URL"
	}
	return status
}

// readStatusError waits only a second for the body, since the status has decided already.
func readStatusError(reply *http.Response) *StatusError {
	defer reply.Body.Close()
	defer time.AfterFunc(time.Second, func() { _ = reply.Body.Close() }).Stop()
	e := &StatusError{StatusCode: reply.StatusCode, Header: reply.Header}
	// One that broke off may end within a secret, which could then not be recognized.
	if body, err := io.ReadAll(io.LimitReader(Text(reply), maxErrorBody)); err == nil {
		e.Body = string(body)
	}
	return e
}

// Text reads reply's body as UTF-8, from the charset that its Content-Type declares. With none, or
// one that browsers do not know, it is the body as it is.
func Text(reply *http.Response) io.Reader {
	_, parameters, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	charset, err := htmlindex.Get(parameters["charset"])
	if err != nil || charset == unicode.UTF8 {
		return reply.Body
	}
	return transform.NewReader(reply.Body, unicode.BOMOverride(charset.NewDecoder()))
}

// verdict holds every rule on what a status means.
func (c *Client) verdict(call *requests.Call, e *StatusError) error {
	var err error = e
	if e.Error() != e.status() {
		err = secret.Quoting(e.status(), e)
	}
	wait, invited := retryAfter(e.Header)
	retry := err
	if invited {
		retry = &worker.RetryAfterError{Delay: wait, Err: err, AtLeast: true}
	}

	status, once := e.StatusCode, call.AtMostOnce()
	listed := slices.Contains(c.RetryStatuses, status)
	switch {
	case slices.Contains(c.DiscardStatuses, status) && status/100 == 4:
		return call.Refused(worker.Discard(worker.NotSent(err)))
	case slices.Contains(c.DiscardStatuses, status):
		return worker.Discard(err)
	case slices.Contains(c.PermanentStatuses, status):
	case status == http.StatusTooManyRequests && invited:
		return call.Refused(worker.Throttled(wait, err))
	case status == http.StatusTooManyRequests, status == http.StatusMisdirectedRequest, status == http.StatusTooEarly,
		once && listed && (status/100 == 4 || status == http.StatusServiceUnavailable):
		return call.Refused(worker.NotSent(retry))
	// A 409 may say that an earlier request with this key is still being processed.
	case listed, status/100 != 4, status == http.StatusRequestTimeout, status == http.StatusConflict && (invited || !once):
		return retry
	// A receiver answers so during its deploy. But it may also be passing on the answer of a service
	// that it called halfway, so only a job that may run twice is retried.
	case !once && (invited || status == http.StatusUnauthorized || status == http.StatusNotFound):
		return call.Refused(worker.NotSent(retry))
	}
	return call.Refused(worker.Permanent(err))
}

func retryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	// The standard has whole seconds, but rate limiters also send fractions.
	if seconds, err := strconv.ParseFloat(value, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && seconds >= 0 {
		return max(time.Duration(min(seconds, maxRetryAfter.Seconds())*float64(time.Second)), minRetryAfter), true
	}
	then, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	// By the server's own clock, if it says what that shows.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(then.Sub(now), minRetryAfter), maxRetryAfter), true
}
