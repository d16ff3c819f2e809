package outbound

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stintq/stint/internal/requests"
	"github.com/stintq/stint/worker"
)

// WebhookTimeout is the default for [Webhooks].Timeout.
const WebhookTimeout = 15 * time.Second

// minSecretBytes is the least that Standard Webhooks allows. Anyone who sees one request can guess a short secret.
const minSecretBytes = 24

// Webhooks is a [Client] for URLs that customers give. Such a URL must be https, and the address that is dialled
// must be public: any other is refused for good, whatever name resolved to it. It uses no proxy, since a proxy
// would resolve the name itself. The zero Webhooks works, and its fields must not change after its first request.
type Webhooks struct {
	// Client has the statuses and the TLS settings.
	Client Client
	// Allow lists the addresses that may be dialled though they are not public, and with plain http too.
	Allow []netip.Prefix
	// Timeout bounds a request, with the reading of its reply. Zero means [WebhookTimeout].
	Timeout time.Duration

	start   sync.Once
	network network
}

// An Endpoint is where a customer wants its webhooks.
type Endpoint struct {
	URL string
	// Secrets each add a signature, as for [Sign]. There are two while one is being replaced.
	Secrets []string
}

// Post sends payload as JSON, signed. key is usually the job's OutboundKey, and is sent as the Idempotency-Key
// and the Webhook-Id. The reply and the errors are as from [Client.Do].
func (w *Webhooks) Post(ctx context.Context, to Endpoint, key string, payload any) (*http.Response, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return nil, refuse(fmt.Errorf("encode the request: %w", err))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return nil, refuse(errors.New("the endpoint's URL is not valid")) // err quotes the URL, which may have a token in it.
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", key)
	if err := Sign(request.Header, key, body, to.Secrets...); err != nil {
		return nil, refuse(err)
	}
	return w.Do(request)
}

// Do is [Client.Do] under the rules for a customer's URL.
func (w *Webhooks) Do(request *http.Request) (*http.Response, error) {
	w.start.Do(func() { w.Client.dialGuarded = (&guard{allow: w.Allow, network: w.network.orSystem()}).dial })
	plain := request.URL.Scheme == "http"
	if request.URL.Scheme != "https" && !plain || plain && len(w.Allow) == 0 || request.URL.Hostname() == "" {
		return nil, refuse(errors.New("the endpoint's URL must start with https:// and a host"))
	}
	ctx, cancel := context.WithTimeout(context.WithValue(request.Context(), plainKey{}, plain), cmp.Or(w.Timeout, WebhookTimeout))
	reply, err := w.Client.Do(request.WithContext(ctx))
	if err != nil {
		cancel()
		if refusal, ok := errors.AsType[*addressError](err); ok {
			return nil, refuse(refusal)
		}
		return nil, err
	}
	reply.Body = closeAlso{reply.Body, cancel}
	return reply, nil
}

func refuse(err error) error { return requests.Refused(worker.Permanent(worker.NotSent(err))) }

type closeAlso struct {
	io.ReadCloser
	also func()
}

func (c closeAlso) Close() error {
	defer c.also()
	return c.ReadCloser.Close()
}

// Sign adds the headers of Standard Webhooks for a message's id and body, with a signature for each secret. A
// secret is base64 of 24 bytes or more, with or without "whsec_" in front. With none it adds nothing.
func Sign(header http.Header, id string, body []byte, secrets ...string) error {
	if len(secrets) == 0 {
		return nil
	}
	now, signatures := time.Now(), make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := signerFor(secret)
		if err == nil {
			signatures[i], err = signer.Sign(id, now, body)
		}
		if err != nil {
			return fmt.Errorf(`%w; "openssl rand -base64 32" makes one`, err)
		}
	}
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	header.Set("Webhook-Signature", strings.Join(signatures, " "))
	return nil
}

func signerFor(secret string) (*standard.Webhook, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil {
		return nil, errors.New(`want base64, with or without "whsec_" in front, for a secret`)
	}
	if len(key) < minSecretBytes {
		return nil, fmt.Errorf("a secret needs %d bytes or more, and this base64 holds %d", minSecretBytes, len(key))
	}
	return standard.NewWebhookRaw(key)
}
