package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/stintq/stint/e2e/chaos/check"
	"github.com/stintq/stint/worker"
)

// The provider is the outside world. It removes no duplicates, refuses one call in 50, and answers
// one in 50 with an error although it has acted on it.
type provider struct {
	mu    sync.Mutex
	calls int
	sends []check.Send
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var send check.Send
	if err := json.NewDecoder(r.Body).Decode(&send); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.calls++; p.calls % 50 {
	case 0:
		w.WriteHeader(http.StatusTooManyRequests)
		return
	case 25:
		w.WriteHeader(http.StatusInternalServerError)
	}
	p.sends = append(p.sends, send)
}

var providerClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

// callProvider is the handlers' side.
func callProvider(ctx context.Context, url string, id int64, outboundKey string, flagged bool) error {
	body, err := json.Marshal(check.Send{JobID: id, OutboundKey: outboundKey, Flagged: flagged})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := providerClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusTooManyRequests:
		return worker.NotSent(errPlanned)
	case http.StatusInternalServerError:
		return fmt.Errorf("the provider %w", errPlanned)
	}
	return errors.New(response.Status)
}
