package main

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// keepalive stands for the server's TCP keepalive: how long it keeps a session whose client has gone
// without a word.
const keepalive = 3 * time.Second

// commitAnswer is the protocol's CommandComplete message for COMMIT.
var commitAnswer = []byte("C\x00\x00\x00\x0bCOMMIT\x00")

func init() { toxics.Register("wire", new(wireToxic)) }

// A link is the network between one process and the database.
type link struct {
	mu    sync.Mutex // guards proxy
	proxy *toxiproxy.Proxy
	host  string

	// Connections opened before the latest of these silences carry nothing more, ever.
	silences atomic.Int64
	// dropCommit is set until the answer to a COMMIT has been dropped.
	dropCommit atomic.Bool
	// delay holds up each chunk, in both directions.
	delay atomic.Int64
	// large tells whoever is listening that a chunk of a message of many kilobytes is about to pass.
	large chan struct{}
}

func newLink(upstream string) (*link, error) {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l := &link{proxy: toxiproxy.NewProxy(server, "postgres", "127.0.0.1:0", upstream), large: make(chan struct{})}
	for _, stream := range []string{"upstream", "downstream"} {
		added, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": "wire", "stream": %q}`, stream)))
		if err != nil {
			return nil, err
		}
		*added.Toxic.(*wireToxic) = wireToxic{link: l, toServer: stream == "upstream"}
	}
	err := l.proxy.Start()
	l.host = l.proxy.Listen
	return l, err
}

// route sends connections to upstream, or refuses them if it is empty. If that is a change, it closes those that are open.
func (l *link) route(upstream string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.proxy.Update(&toxiproxy.Proxy{Listen: l.host, Upstream: upstream, Enabled: upstream != ""})
}

// wireToxic stays in place for a connection's whole life. Toxiproxy's own timeout toxic cannot stand in:
// it silences new connections too, and closes the old ones when it is removed.
type wireToxic struct {
	link     *link
	toServer bool
}

func (t *wireToxic) Pipe(stub *toxics.ToxicStub) {
	l := t.link
	born := l.silences.Load()
	for chunk := range stub.Input {
		if l.silences.Load() != born {
			continue
		}
		if !t.toServer && l.dropCommit.Load() && bytes.Contains(chunk.Data, commitAnswer) && l.dropCommit.CompareAndSwap(true, false) {
			stub.Close()
			continue
		}
		if bytes.Contains(chunk.Data, []byte(padding[:1024])) {
			select {
			case l.large <- struct{}{}:
			default:
			}
		}
		if !stub.Closed() {
			time.Sleep(time.Until(chunk.Timestamp.Add(time.Duration(l.delay.Load()))))
			stub.Output <- chunk
		}
	}
	switch {
	case l.silences.Load() == born:
	case t.toServer:
		time.Sleep(keepalive)
	default:
		time.Sleep(2 * handlerTimeout) // The client has to find out for itself.
	}
	stub.Close()
}
