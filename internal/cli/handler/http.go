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
	"time"

	"github.com/rs/zerolog"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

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
	// Signers each add a Standard Webhooks signature. There are two while a secret is being replaced.
	Signers    []*webhooks.Webhook
	AtMostOnce bool
	Secrets    *secret.Set
	// RetryStatuses and PermanentStatuses are those of [outbound.Client].
	RetryStatuses, PermanentStatuses []int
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
	client := &outbound.Client{RetryStatuses: h.RetryStatuses, PermanentStatuses: h.PermanentStatuses}
	return outside(queue, h.AtMostOnce, func(ctx context.Context, j *job) error {
		return h.Secrets.HideIn(h.post(ctx, client, j))
	}, options)
}

func (h *HTTP) post(ctx context.Context, client *outbound.Client, j *job) error {
	request, err := h.request(j)
	if err != nil {
		return worker.NotSent(err)
	}
	reply, err := client.Do(request.WithContext(ctx))
	if refusal, ok := errors.AsType[*outbound.StatusError](err); ok {
		// Its text cuts the body short, perhaps within a secret.
		refusal.Body = h.Secrets.Hide(refusal.Body)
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
		zerolog.Ctx(ctx).Warn().Err(h.Secrets.HideIn(err)).Msg("the reply was a success but broke off; the job has no result")
		return nil
	}
	setResult(j, body, h.Secrets)
	return nil
}

func (h *HTTP) request(j *job) (*http.Request, error) {
	now := time.Now()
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
	set("Stint-Job-Id", strconv.FormatInt(j.ID, 10))
	set("Stint-Queue", headerValue(j.Queue))
	set("Stint-Attempt", strconv.Itoa(j.Attempt))
	set("Stint-Correlation-Id", headerValue(j.CorrelationID))
	maps.Copy(header, h.Header)
	if j.PossibleDuplicate {
		set("Stint-Possible-Duplicate", "true")
	}
	if tick := tickOf(j); tick != "" {
		set("Stint-Tick", tick)
	}
	if len(h.Signers) > 0 {
		signatures := make([]string, len(h.Signers))
		for i, signer := range h.Signers {
			var err error
			if signatures[i], err = signer.Sign(j.OutboundKey, now, j.Payload); err != nil {
				return nil, fmt.Errorf("sign the request: %w", err)
			}
		}
		set("Webhook-Id", j.OutboundKey)
		set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
		set("Webhook-Signature", strings.Join(signatures, " "))
	}
	return &http.Request{
		Method: http.MethodPost, URL: h.URL, Header: header,
		Body: io.NopCloser(bytes.NewReader(j.Payload)), ContentLength: int64(len(j.Payload)),
	}, nil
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
