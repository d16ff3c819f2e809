package dashboard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"sync"
)

//go:embed templates assets
var files embed.FS

// templates are parsed on first use, so that a program pays nothing at start for linking them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formatters).ParseFS(files, "templates/*.html"))
})

// A view is a page that is ready to be drawn.
type view struct {
	template string
	status   int // zero means 200

	Title   string
	Section string // the tab that it is under
	Live    bool   // it refreshes by itself
	Brisk   bool   // every second, and also with no script
	Page    any

	Config Config
	Done   outcome
	Search string
}

func (d *dashboard) render(w http.ResponseWriter, r *http.Request, v *view) {
	v.Config, v.Done = d.config, d.notice(r)
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, v.template+".html", v); err != nil {
		http.Error(w, "the page cannot be drawn: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(v.status, http.StatusOK))
	_, _ = html.WriteTo(w) // The reader has gone.
}

var assetTypes = map[string]string{
	"stint.css": "text/css; charset=utf-8",
	"stint.js":  "text/javascript; charset=utf-8",
	"stint.svg": "image/svg+xml",
}

// assetVersion goes into each asset's URL, so that browsers keep it until a release changes it.
var assetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "assets/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

func serveAsset(w http.ResponseWriter, r *http.Request, name string) bool {
	contentType, ok := assetTypes[name]
	if !ok {
		return false
	}
	w.Header().Set("Content-Type", contentType)
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "assets/"+name)
	return true
}
