package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestGate(t *testing.T) {
	t.Parallel()
	local, remote := newGate("127.0.0.1:8080", []string{"jobs.example"}, ""), newGate(":8080", nil, "right")
	token := local.password
	for _, c := range []struct {
		gate           gate
		host, password string
		want           int
	}{
		{local, "127.0.0.1:8080", token, http.StatusOK},
		{local, "[::1]:8080", token, http.StatusOK},
		{local, "LocalHost", token, http.StatusOK},
		{local, "jobs.example:443", token, http.StatusOK},
		{local, "other.example:8080", token, http.StatusForbidden},
		{local, "127.0.0.1.example", token, http.StatusForbidden},
		{local, "localhost.example", token, http.StatusForbidden},
		{local, "", token, http.StatusForbidden},
		{remote, "jobs.example", "right", http.StatusOK},
		{remote, "jobs.example", "wrong", http.StatusUnauthorized},
		{remote, "localhost", "", http.StatusUnauthorized},
		{newGate("localhost:8080", nil, "right"), "localhost", "", http.StatusUnauthorized},
		{newGate("localhost:8080", nil, ""), "localhost", token, http.StatusUnauthorized},
		{local, "127.0.0.1:8080", "", http.StatusUnauthorized},
		{local, "jobs.example", "", http.StatusUnauthorized},
		{local, "jobs.example", "wrong", http.StatusUnauthorized},
	} {
		r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		if r.Host = c.host; c.password != "" {
			r.SetBasicAuth("on-call", c.password)
		}
		c.gate.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
		if w.Code != c.want {
			t.Errorf("%+v: got %d", c, w.Code)
		}
	}
}

func TestOnlyAGeneratedTokenWorksInALinkOrACookie(t *testing.T) {
	t.Parallel()
	generated, chosen := newGate("localhost:80", nil, ""), newGate("localhost:80", nil, "right")
	for _, c := range []struct {
		gate          gate
		query, cookie string
		want          int
	}{
		{generated, "token=" + generated.password, "", http.StatusOK},
		{generated, "", "stint=" + generated.password, http.StatusOK},
		{generated, "token=stale", "stint=stale; stint=" + generated.password, http.StatusOK},
		{generated, "token=stale", "stint=stale", http.StatusUnauthorized},
		{generated, "token=", "stint=", http.StatusUnauthorized},
		{chosen, "token=right", "stint=right", http.StatusUnauthorized},
	} {
		r, w := httptest.NewRequest(http.MethodGet, "http://localhost/?"+c.query, nil), httptest.NewRecorder()
		r.Header.Set("Cookie", c.cookie)
		c.gate.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
		if w.Code != c.want {
			t.Errorf("%+v: got %d", c, w.Code)
		}
	}
}
