package config

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stintq/stint/internal/cli/handler"
)

var (
	headerName  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)

	credentialHeader = regexp.MustCompile(`(?i)(authorization|cookie|token|secret|password|(api|auth|access|subscription)-?key)$`)
)

func (keys handlerKeys) http() *handler.HTTP {
	v := keys["http"]
	h := &handler.HTTP{URL: v.url(), Header: http.Header{}, AtMostOnce: keys.atMostOnce(), Secrets: v.file.Secrets}
	if v := keys["headers"]; v.given() {
		for _, entry := range v.entries() {
			// A secret that was read from a file often ends in a newline.
			name, content := http.CanonicalHeaderKey(entry.key), strings.TrimSpace(entry.text())
			switch {
			case !headerName.MatchString(name):
				entry.fail("this cannot be the name of a header")
			case handler.ReservedHeader(name):
				entry.fail("stint sets this header itself")
			case !headerValue.MatchString(content):
				entry.fail("a header cannot hold a line break or a control character")
			}
			h.Header.Add(name, content)
			if credentialHeader.MatchString(name) {
				v.hideCredential("["+name+"]", content)
			}
		}
	}
	if h.URL != nil && h.URL.User != nil {
		password, _ := h.URL.User.Password()
		v.hideCredential("[Authorization]", base64.StdEncoding.EncodeToString([]byte(h.URL.User.Username()+":"+password)))
	}
	if v := keys["secret"]; v.given() {
		for _, item := range v.items() {
			h.Signers = append(h.Signers, item.signer())
		}
		if len(h.Signers) == 0 {
			v.fail("the list is empty; give a secret, or remove this line to send no signature")
		}
	}
	h.RetryStatuses = keys["retry_statuses"].statuses(func(item value, status int) {
		if h.AtMostOnce && status/100 != 4 && status != http.StatusServiceUnavailable {
			item.fail("a server may answer %d after it did the work, so an at-most-once job cannot be retried; "+
				"list only 503 or a 4xx, or use at-least-once", status)
		}
	})
	h.PermanentStatuses = keys["permanent_statuses"].statuses(func(item value, status int) {
		if slices.Contains(h.RetryStatuses, status) {
			item.fail("%d is also in retry_statuses; keep one", status)
		}
	})
	return h
}

// hideCredential keeps what a server may echo out of errors and results, unless a variable's name stands
// for it already. One under 8 bytes, such as "test", is more likely to be a word of the reply.
func (v value) hideCredential(label, sent string) {
	if secrets := v.file.Secrets; len(sent) >= 8 && secrets.Hide(sent) == sent {
		secrets.Add(label, sent)
	}
}

// minSecretBytes is the least that Standard Webhooks allows. Anyone who sees one request can guess a short secret.
const minSecretBytes = 24

func (v value) signer() *webhooks.Webhook {
	const fix = `"openssl rand -base64 32" makes one`
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(v.text()), "whsec_"))
	if err != nil {
		v.fail(`want base64, with or without "whsec_" in front; %s`, fix)
	} else if len(key) < minSecretBytes {
		v.fail("a secret needs %d bytes or more, and this base64 holds %d; %s", minSecretBytes, len(key), fix)
	}
	signer, err := webhooks.NewWebhookRaw(key)
	v.failOn(err, "a secret")
	return signer
}

// statuses reads a list of the statuses of replies that failed, if it is given.
func (v value) statuses(check func(item value, status int)) (statuses []int) {
	if !v.given() {
		return nil
	}
	for _, item := range v.items() {
		status, err := strconv.Atoi(item.word())
		if err != nil || status < 300 || status > 599 {
			item.fail("want a status from 300 to 599, in a list such as [403, 409], not %.40q", item.node.Value)
		}
		check(item, status)
		statuses = append(statuses, status)
	}
	return statuses
}

// url never quotes the value, which may have a password or a token in it.
func (v value) url() *url.URL {
	text := strings.TrimSpace(v.text())
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(text, " ") {
		v.fail("want a URL such as https://example.com/hooks, with any special character percent-encoded")
		return nil
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); err != nil && u.Port() != "" {
		v.fail("its port is over 65535")
	}
	return u
}
