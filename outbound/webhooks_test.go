package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stintq/stint/worker"
)

// fakeNetwork resolves every name to the given addresses. Whatever is dialled, it connects to the test's own server.
func fakeNetwork(server *httptest.Server, dialled *[]string, addresses ...string) network {
	return network{
		lookup: func(context.Context, string, string) (found []netip.Addr, _ error) {
			for _, address := range addresses {
				found = append(found, netip.MustParseAddr(address))
			}
			return found, nil
		},
		dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			*dialled = append(*dialled, address)
			return dial(ctx, network, server.Listener.Addr().String())
		},
	}
}

func trusting(server *httptest.Server) *tls.Config {
	return server.Client().Transport.(*http.Transport).TLSClientConfig
}

func refusedForGood(err error) bool {
	_, permanent := errors.AsType[*worker.PermanentError](err)
	_, notSent := errors.AsType[*worker.NotSentError](err)
	return permanent && notSent
}

func TestANameThatResolvesToAPrivateAddressIsNeverDialled(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	for _, addresses := range []string{
		"127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "0.0.0.1", "224.0.0.1", "255.255.255.255",
		"198.18.0.1", "::", "::1", "fe80::1", "fe80::1%eth0", "fc00::1", "fec0::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1",
		"64:ff9b:1::1", "2002:a00:1::", "2001::1", "93.184.216.34 10.0.0.1",
	} {
		var dialled []string
		hooks := &Webhooks{network: fakeNetwork(server, &dialled, strings.Fields(addresses)...)}
		_, err := hooks.Post(t.Context(), Endpoint{URL: "https://example.com/token"}, "key", 1) //nolint:bodyclose // There is no reply.
		if !refusedForGood(err) || len(dialled) > 0 || !strings.Contains(err.Error(), "is not public") || strings.Contains(err.Error(), "token") {
			t.Errorf("%s: dialled %v, and got %v", addresses, dialled, err)
		}
	}
}

func TestThePublicAddressThatWasCheckedIsDialledAndTheRequestSigned(t *testing.T) {
	t.Parallel()
	secret := "whsec_" + strings.Repeat("c2Vj", 8)
	verifier, _ := standard.NewWebhook(secret)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); verifier.Verify(body, r.Header) != nil || r.Header.Get("Webhook-Id") != "key" {
			w.WriteHeader(http.StatusForbidden)
		} else if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	var dialled []string
	hooks := &Webhooks{Client: Client{TLS: trusting(server)}, network: fakeNetwork(server, &dialled, "93.184.216.34")}
	reply, err := hooks.Post(t.Context(), Endpoint{"https://example.com/", []string{secret}}, "key", 1)
	if err != nil || len(dialled) != 1 || dialled[0] != "93.184.216.34:443" {
		t.Fatalf("dialled %v, and got %v", dialled, err)
	}
	_ = reply.Body.Close()
	if _, err := hooks.Post(t.Context(), Endpoint{"https://example.com/moved", []string{secret}}, "key", 1); err == nil { //nolint:bodyclose // There is no reply.
		t.Error("a redirect was followed")
	}
}

func TestPlainHTTPIsOnlyForAllowedAddresses(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.ReadAll(r.Body); r.URL.Path == "/hangs" {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	post := func(url, resolves string, allow ...string) error {
		hooks := &Webhooks{Allow: prefixes(allow...), network: fakeNetwork(server, new([]string), resolves)}
		if strings.HasSuffix(url, "hangs") {
			hooks.Timeout = 50 * time.Millisecond
		}
		reply, err := hooks.Post(t.Context(), Endpoint{URL: url}, "key", 1)
		if err == nil {
			err = reply.Body.Close()
		}
		return err
	}
	for _, err := range []error{
		post("http://example.com", "93.184.216.34"), post("http://example.com", "93.184.216.34", "10.0.0.0/8"),
		post("ftp://example.com", "10.0.0.1", "10.0.0.0/8"), post("https:///", "93.184.216.34"), post("https://a b", "93.184.216.34"),
	} {
		if !refusedForGood(err) {
			t.Errorf("got %v", err)
		}
	}
	if err := post("http://example.com", "10.0.0.1", "10.0.0.0/8"); err != nil {
		t.Error(err)
	}
	if err := post("http://example.com/hangs", "10.0.0.1", "10.0.0.0/8"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an endpoint that hangs: %v", err)
	}
}
