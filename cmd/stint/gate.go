package main

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const passwordVariable = "STINT_DASHBOARD_PASSWORD"

// A gate decides who reaches the dashboard. It always asks for a login: loopback is also open to the
// machine's other users, and to whoever can reach a proxy or a tunnel that ends there.
type gate struct {
	loopback bool     // the server listens there
	hosts    []string // the names that it answers to there, besides loopback's
	password string
	// isToken means that the password was generated. Unlike a chosen one, it is good for this process
	// alone, so it may travel in a link and be kept in a cookie.
	isToken bool
}

// newGate generates a token if password is empty.
func newGate(address string, hosts []string, password string) gate {
	g := gate{loopback: isLoopback(address), hosts: hosts, password: password}
	if password == "" {
		g.password, g.isToken = rand.Text(), true
	}
	return g
}

// link is the dashboard's URL, with the token if there is one.
func (g gate) link(address net.Addr) string {
	link := "http://" + address.String() + "/"
	if g.isToken {
		link += "?token=" + g.password
	}
	return link
}

func (g gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		// Any web site can point a name of its own at loopback, and then read the pages as its own.
		case g.loopback && !g.answersTo(r.Host):
			http.Error(w, "This dashboard answers only to localhost. To reach it by another name, pass --allow-host.", http.StatusForbidden)
		case g.isToken && g.matches(r.URL.Query().Get("token")):
			g.followLink(w, r, next)
		case g.matches(password), g.isToken && g.hasCookie(r):
			next.ServeHTTP(w, r)
		default:
			advice := "Sign in with your own name, for the audit log, and the dashboard's password."
			if g.isToken {
				advice = "Sign in by opening the link that stint printed when it started, or with your own name and that link's token as the password."
			}
			w.Header().Set("WWW-Authenticate", `Basic realm="stint", charset="UTF-8"`)
			http.Error(w, advice, http.StatusUnauthorized)
		}
	})
}

func (g gate) matches(password string) bool {
	got, want := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(g.password))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (g gate) hasCookie(r *http.Request) bool {
	return slices.ContainsFunc(r.CookiesNamed(cookieName(r)), func(c *http.Cookie) bool { return g.matches(c.Value) })
}

// cookieName has the port, since a browser shares a host's cookies among all its ports.
func cookieName(r *http.Request) string { return "stint" + (&url.URL{Host: r.Host}).Port() }

// followLink moves the token from the URL to a cookie. A browser is redirected, which takes the token
// out of its address bar, and any other client gets the page at once. The cookie's path and the
// redirect are left relative, since a proxy may have stripped a prefix.
func (g gate) followLink(w http.ResponseWriter, r *http.Request, next http.Handler) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: g.password,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https",
	})
	r = r.Clone(r.Context())
	query := r.URL.Query()
	query.Del("token")
	r.URL.RawQuery = query.Encode()
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		next.ServeHTTP(w, r)
		return
	}
	page := url.URL{Path: "." + r.URL.Path[strings.LastIndexByte(r.URL.Path, '/'):], RawQuery: r.URL.RawQuery}
	w.Header().Set("Location", page.String())
	w.WriteHeader(http.StatusSeeOther)
}

func (g gate) answersTo(address string) bool {
	return isLoopback(address) || slices.ContainsFunc(g.hosts, func(host string) bool { return hostOf(host) == hostOf(address) })
}

// user is the name that was typed beside the password. Nothing checks it.
func (g gate) user(r *http.Request) string {
	name, _, _ := r.BasicAuth()
	return name
}

// isLoopback reports whether an address, with or without its port, can only mean this machine.
func isLoopback(address string) bool {
	ip, err := netip.ParseAddr(hostOf(address))
	return hostOf(address) == "localhost" || err == nil && ip.IsLoopback()
}

func hostOf(address string) string { return strings.ToLower((&url.URL{Host: address}).Hostname()) }
