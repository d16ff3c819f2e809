package handler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/outbound"
	"github.com/stintq/stint/worker"
)

// HTTP posts each payload to one URL.
type HTTP struct {
	URL *url.URL
	// Header is sent with every request. Its keys are canonical, and none is a [ReservedHeader].
	Header http.Header
	// SigningSecrets each add a Standard Webhooks signature. There are two while one is being replaced.
	SigningSecrets []string
	Guarantee      Guarantee
	Secrets        *secret.Set
	Blockers       *Blockers
	// The statuses are those of [outbound.Client].
	RetryStatuses, PermanentStatuses, DiscardStatuses []int
}

// ReservedHeader reports whether the handler, or HTTP itself, decides the header of this canonical name.
func ReservedHeader(name string) bool {
	switch name {
	case "Idempotency-Key", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature",
		"Accept-Encoding", "Connection", "Content-Length", "Host", "Transfer-Encoding", "Upgrade":
		return true
	}
	return strings.HasPrefix(name, "Stint-")
}

// Handler returns the handler for queue.
func (h *HTTP) Handler(queue string, options ...worker.Option) worker.Handler {
	client := &outbound.Client{}
	h.setStatuses(client)
	return outside(queue, h.Guarantee, h.Blockers.around(func(ctx context.Context, j *job, lease string) error {
		request, secrets := h.request(j, h.URL, true), hiding(h.Secrets, lease)
		if lease != "" {
			request.Header["Stint-Lease"] = []string{lease}
		}
		if err := outbound.Sign(request.Header, j.OutboundKey, j.Payload, h.SigningSecrets...); err != nil {
			return worker.NotSent(err)
		}
		return secrets.HideIn(post(j, client.Do, request.WithContext(ctx), secrets))
	}), options)
}

func (h *HTTP) setStatuses(client *outbound.Client) {
	client.RetryStatuses, client.PermanentStatuses, client.DiscardStatuses = h.RetryStatuses, h.PermanentStatuses, h.DiscardStatuses
}

// post makes the reply the job's result.
func post(j *job, do func(*http.Request) (*http.Response, error), request *http.Request, secrets *secret.Set) error {
	reply, err := do(request)
	if refusal, ok := errors.AsType[*outbound.StatusError](err); ok {
		// Its text cuts the body short, perhaps within a secret.
		refusal.Body = secrets.Hide(refusal.Body)
	}
	if err != nil {
		return err
	}
	defer reply.Body.Close()

	if reply.ContentLength == 0 {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(outbound.Text(reply), jsonb.MaxPayload+1))
	if err != nil {
		// The status says that it was done, so sending it again would be a duplicate.
		zerolog.Ctx(request.Context()).Warn().Err(secrets.HideIn(err)).Msg("the reply was a success but broke off; the job has no result")
		return nil
	}
	setResult(j, body, secrets)
	return nil
}

// request tells the job's id, queue and correlation id only to a service that is the application's own.
func (h *HTTP) request(j *job, to *url.URL, own bool) *http.Request {
	// The names below are canonical already, and the values share one allocation.
	const most = 12
	header, values := make(http.Header, most+len(h.Header)), make([]string, 0, most)
	set := func(name, value string) {
		values = append(values, value)
		header[name] = slices.Clip(values[len(values)-1:])
	}
	set("Content-Type", "application/json")
	set("User-Agent", "stint")
	set("Idempotency-Key", j.OutboundKey)
	set("Stint-Attempt", strconv.Itoa(j.Attempt))
	if own {
		set("Stint-Job-Id", strconv.FormatInt(j.ID, 10))
		set("Stint-Queue", headerValue(j.Queue))
		set("Stint-Correlation-Id", headerValue(j.CorrelationID))
	}
	maps.Copy(header, h.Header)
	if j.PossibleDuplicate {
		set("Stint-Possible-Duplicate", "true")
	}
	if tick := tickOf(j); tick != "" {
		set("Stint-Tick", tick)
	}
	return &http.Request{
		Method: http.MethodPost, URL: to, Header: header,
		Body: io.NopCloser(bytes.NewReader(j.Payload)), ContentLength: int64(len(j.Payload)),
	}
}

// headerValue percent-encodes all but visible ASCII, and the percent sign.
func headerValue(text string) string {
	value := make([]byte, 0, 32)
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || b == '%' {
			value = fmt.Appendf(value, "%%%02X", b)
		} else {
			value = append(value, b)
		}
	}
	return string(value)
}
