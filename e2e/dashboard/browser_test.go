// Package dashboard_test drives the dashboard in headless Chromium.
package dashboard_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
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
	return &browser{t, ctx, server.URL + prefix}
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

// click clicks the first link or button of the page whose text starts so.
func (b *browser) click(text string) {
	b.t.Helper()
	find := fmt.Sprintf(`[...document.querySelectorAll("main :is(a, button, summary)")].find((e) => e.innerText.trim().startsWith(%q))`, text)
	b.await(find)
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](strings.ReplaceAll(
		`(FOUND.scrollIntoView({block: "nearest"}), ((r) => [r.x + r.width / 2, r.y + r.height / 2])(FOUND.getClientRects()[0]))`, "FOUND", find)))
	if err != nil {
		b.t.Fatal(err)
	}
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// typeIn replaces the text of a form's field.
func (b *browser) typeIn(name, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`((field) => (field.focus(), field.select(), true))(document.querySelector("main [name=%s]"))`, name))
	b.do(chromedp.KeyEvent(text))
}
