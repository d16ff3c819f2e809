package config

import (
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stintq/stint/internal/handler"
)

var (
	headerName  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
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
		}
	}
	if v := keys["secret"]; v.given() {
		for _, item := range v.items() {
			key := strings.TrimSpace(item.text())
			signer, err := webhooks.NewWebhook(key)
			if err != nil {
				item.fail(`want base64, with or without "whsec_" in front; "openssl rand -base64 32" makes one`)
			}
			h.Signers = append(h.Signers, signer)
		}
		if len(h.Signers) == 0 {
			v.fail("the list is empty; give a secret, or remove this line to send no signature")
		}
	}
	return h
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
