package config

import (
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/outbound"
)

var (
	headerName  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)

	credentialHeader = regexp.MustCompile(`(?i)(authorization|cookie|token|secret|password|(api|auth|access|subscription)-?key)$`)
)

func (keys handlerKeys) http() Kind {
	v := keys["http"]
	if v.node.Kind != yaml.MappingNode {
		return keys.posts(v.url())
	}
	h, found := &handler.Endpoints{HTTP: *keys.posts(nil)}, false
	understood := v.fields(fields{
		"endpoint": func(v value) { h.Lookup, found = v.parsedStatement(), true },
		"allow": func(v value) {
			for _, item := range v.items() {
				h.Allow = append(h.Allow, item.addresses())
			}
		},
	})
	if understood && !found {
		v.fail(`want a URL, or "endpoint" with a statement that selects each job's URL and secret`)
	}
	if h.Guarantee.Fenced() {
		keys["guarantee"].fail("a customer's endpoint cannot acknowledge a job in your database; choose at-least-once or at-most-once")
	}
	if h.Blockers != nil {
		keys["with_blockers"].fail("other jobs' results and errors are not for a customer; have a job of yours enqueue the webhook")
	}
	if v := keys["secret"]; v.given() {
		v.fail("each endpoint has its own secret; select it after the URL")
	}
	return h
}

// addresses reads one address, or a range.
func (v value) addresses() netip.Prefix {
	if address, err := netip.ParseAddr(v.word()); err == nil {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(v.word())
	if err != nil {
		v.fail("want an address or a range, such as 127.0.0.1 or 10.1.0.0/16, not %.40q; a name may come to mean any address", v.node.Value)
	}
	return prefix
}

func (keys handlerKeys) posts(to *url.URL) *handler.HTTP {
	v := keys["http"]
	h := &handler.HTTP{URL: to, Header: http.Header{}, Guarantee: keys.guarantee(), Blockers: keys.blockers(), Secrets: v.file.Secrets}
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
			h.SigningSecrets = append(h.SigningSecrets, item.text())
			if err := outbound.Sign(http.Header{}, "", nil, item.text()); err != nil {
				item.fail("%v", err)
			}
		}
		if len(h.SigningSecrets) == 0 {
			v.fail("the list is empty; give a secret, or remove this line to send no signature")
		}
	}
	h.RetryStatuses = keys["retry_statuses"].statuses(func(item value, status int) {
		if h.Guarantee == "at-most-once" && status/100 != 4 && status != http.StatusServiceUnavailable {
			item.fail("a server may answer %d after it did the work, so an at-most-once job cannot be retried; "+
				"list only 503 or a 4xx, or use at-least-once", status)
		}
	})
	h.PermanentStatuses = keys["permanent_statuses"].statuses(func(item value, status int) {
		if slices.Contains(h.RetryStatuses, status) {
			item.fail("%d is also in retry_statuses; keep one", status)
		}
	})
	h.DiscardStatuses = keys["discard_statuses"].statuses(func(item value, status int) {
		if slices.Contains(h.RetryStatuses, status) || slices.Contains(h.PermanentStatuses, status) {
			item.fail("%d is also in retry_statuses or permanent_statuses; keep one", status)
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
