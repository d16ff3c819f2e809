package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/cli/handler"
)

func TestHTTPKeys(t *testing.T) {
	t.Parallel()
	read := func(guarantee, keys string) (*File, error) {
		return Parse("stint.yaml", []byte("queues:\n  q: {http: 'https://example.com', guarantee: "+guarantee+", "+keys+"}\n"), lookup)
	}
	f, err := read("at-most-once", "retry_statuses: [404, 503], permanent_statuses: 500, secret: "+strings.Repeat("a2V5", 8))
	if err != nil {
		t.Fatal(err)
	}
	if h := f.Queues[0].Kind.(*handler.HTTP); !slices.Equal(h.RetryStatuses, []int{404, 503}) || !slices.Equal(h.PermanentStatuses, []int{500}) {
		t.Errorf("got %+v", h)
	}
	for _, c := range []struct{ guarantee, keys, want string }{
		{"at-least-once", "secret: changeme", "a secret needs 24 bytes or more, and this base64 holds 6"},
		{"at-least-once", "secret: [" + strings.Repeat("a2V5", 8) + ", whsec_" + strings.Repeat("a2V5", 7) + "a2U=]", "secret[1]: a secret needs 24 bytes"},
		{"at-least-once", "retry_statuses: [200]", "want a status from 300 to 599"},
		{"at-least-once", "permanent_statuses: 4xx", "want a status from 300 to 599"},
		{"at-least-once", "retry_statuses: [500], permanent_statuses: [500]", "500 is also in retry_statuses"},
		{"at-most-once", "retry_statuses: [502]", "a server may answer 502 after it did the work"},
	} {
		if _, err := read(c.guarantee, c.keys); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.keys, err, c.want)
		}
	}
}

func TestCredentialsAreHiddenAsTheyAreSent(t *testing.T) {
	t.Parallel()
	f, err := Parse("stint.yaml", []byte(httpQueue+`https://shop:${PASSWORD}@example.com/orders
    headers: {X-Api-Key: abcdef-123, Cookie: "${PASSWORD}", X-Auth-Token: Bearer sk_live_1, Partition-Key: customers}
`), func(string) (string, bool) { return "hunter2hunter2", true })
	if err != nil {
		t.Fatal(err)
	}
	const echo = "Basic c2hvcDpodW50ZXIyaHVudGVyMg== abcdef-123 hunter2hunter2 sk_live_1 customers example.com/orders"
	const want = "Basic [Authorization] [X-Api-Key] ${PASSWORD} [X-Auth-Token] customers example.com/orders"
	if got := f.Secrets.Hide(echo); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
