// Package dashboard_test drives the dashboard in headless Chromium.
package dashboard_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/internal/dev/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const prefix = "/admin/jobs/"

// browser is a Chromium, and the address of an application that has mounted the dashboard.
type browser struct {
	t    *testing.T
	ctx  context.Context
	home string
	// answers is locked while the slow proxy is to hold every answer back.
	answers sync.RWMutex
}

func newBrowser(t *testing.T, pool *pgxpool.Pool) *browser {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v: install Chromium, or name its program in CHROMIUM", err)
	}
	mux := http.NewServeMux()
	mux.Handle(prefix, dashboard.New(pool, dashboard.Config{AllowChanges: true}))
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/favicon.ico" {
			t.Errorf("the browser left the prefix, for %s", r.URL)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1280, 600), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-sync", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Chromium has no sandbox for root.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return &browser{t: t, ctx: ctx, home: server.URL + prefix}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) open(page string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.home + page))
}

// await polls a JavaScript condition, through any navigation, until it is true.
func (b *browser) await(condition string) {
	b.t.Helper()
	var err error
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		var met bool
		if met, err = chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+condition+`)`)); met {
			return
		}
	}
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
	b.t.Fatalf("never true (%v): %s\nat %s", err, condition, text)
}

// see waits for each text, and checks that no user's text has become markup.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf(`document.body.innerText.includes(%q)`, text))
	}
	b.await(`!document.querySelector("blink")`)
}

// place is the middle of the first visible link or button whose text starts so.
func (b *browser) place(text string) (x, y float64) {
	b.t.Helper()
	find := fmt.Sprintf(`[...(document.querySelector(":popover-open") ?? document.querySelector("main")).querySelectorAll("a, button, summary")]
		.find((e) => e.checkVisibility() && e.innerText.trim().startsWith(%q))`, text)
	b.await(find)
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](strings.ReplaceAll(
		`(FOUND.scrollIntoView({block: "nearest"}), ((r) => [r.x + r.width / 2, r.y + r.height / 2])(FOUND.getClientRects()[0]))`, "FOUND", find)))
	if err != nil {
		b.t.Fatal(err)
	}
	return at[0], at[1]
}

func (b *browser) click(text string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.place(text)))
}

// behindSlowProxy puts a proxy before the dashboard, which buffers each answer and delays it by 150 ms.
// The channel tells of each POST that the dashboard has answered, before the browser hears.
func (b *browser) behindSlowProxy() <-chan struct{} {
	b.t.Helper()
	target, err := url.Parse(strings.TrimSuffix(b.home, prefix))
	if err != nil {
		b.t.Fatal(err)
	}
	posted := make(chan struct{}, 100)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		proxy.ServeHTTP(whole, r.WithContext(b.t.Context()))
		if r.Method == http.MethodPost {
			posted <- struct{}{}
		}
		time.Sleep(150 * time.Millisecond)
		b.answers.RLock()
		defer b.answers.RUnlock()
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = whole.Body.WriteTo(w)
	}))
	b.t.Cleanup(server.Close)
	b.home = server.URL + prefix
	return posted
}

// typeIn replaces the text of a form's field.
func (b *browser) typeIn(name, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`((field) => (field.focus(), field.select(), true))(document.querySelector("main [name=%s]"))`, name))
	b.do(chromedp.KeyEvent(text))
}
