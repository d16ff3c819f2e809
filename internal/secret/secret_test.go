package secret

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestHide(t *testing.T) {
	t.Parallel()
	var s Set
	s.Add("${A}", "a/b c\"d\n")
	s.Add("${SHORT}", "token")
	s.Add("${LONG}", "token-and-more")
	s.Add("${URL}", "https://user:hunter2@example.com/hooks/T0K3N?key=k3y5")
	s.Add("${AUTH}", "Bearer 0123456789")
	s.Add("${N}", "5")
	for text, want := range map[string]string{
		`a/b c"d, "a/b c\"d", a%2Fb+c%22d`:      `${A}, "${A}", ${A}`,
		"token-and-more token":                  "${LONG} ${SHORT}",
		"no /hooks/T0K3N for hunter2, k3y5":     "no ${URL} for ${URL}, ${URL}",
		"Bearer is not 0123456789":              "Bearer is not ${AUTH}",
		"Basic dXNlcjpodW50ZXIy at example.com": "Basic ${URL} at ${URL}",
		"HTTP 500":                              "HTTP 500",
	} {
		if got := s.Hide(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if err := s.HideIn(fmt.Errorf("token: %w", io.EOF)); err.Error() != "${SHORT}: EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, want it hidden and still io.EOF", err)
	}
}

func TestADatabasesPasswordIsHiddenAsItIsWritten(t *testing.T) {
	for connString, want := range map[string]string{
		"postgres://app:p%61ss%2fword@db/shop":    "postgres://app:[database password]@db/shop",
		"postgres://db/shop?password=p%61ssw&x=1": "postgres://db/shop?password=[database password]&x=1",
		`host=db password='it\'s mine' user=app`:  "host=db password='[database password]' user=app",
		"postgres://app@db:5432/shop":             "postgres://app@db:5432/shop",
	} {
		var s Set
		s.AddDatabase("", connString)
		if got := s.Hide(connString); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestHideJSON(t *testing.T) {
	t.Parallel()
	var s Set
	s.Add("${A}", `p&ss"é`)
	s.Add("${PIN}", "8080")
	for document, want := range map[string]string{
		`{"a": "x \u0070\u0026ss\"\u00e9", "b": 1.50}`: `{"a": "x ${A}", "b": 1.50}`,
		`{"p&ss\"é" : ["\\", true, "8080"]}`:           `{"${A}" : ["\\", true, "${PIN}"]}`,
		`[18080, -8080.5, 8080]`:                       `[18080, -8080.5, "${PIN}"]`,
		`"{\"inner\": \"p\\u0026ss\\\"é\"}"`:           `"{\"inner\": \"${A}\"}"`,
	} {
		if got := string(s.HideJSON([]byte(document))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
