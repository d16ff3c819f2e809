package freshdb

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

func TestANewTemplateReplacesThoseUnusedForADay(t *testing.T) {
	t.Parallel()
	made := 0
	use := func(script string) string {
		name, err := NewTemplate(
			func(int) (string, error) { return script, nil },
			func(context.Context, *pgxpool.Pool) error { made++; return nil },
		).name()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = onServer("DROP DATABASE IF EXISTS " + name) })
		return name
	}
	age := func(name string, by time.Duration) {
		if err := onServer("COMMENT ON DATABASE " + name + " IS '" + lastUsed(time.Now().Add(-by)) + "'"); err != nil {
			t.Fatal(err)
		}
	}
	script := Name()
	old, recent, usedAgain := use(Name()), use(Name()), use(script)
	age(usedAgain, 25*time.Hour)
	use(script)
	if made != 3 {
		t.Errorf("three scripts made %d templates", made)
	}
	age(old, 25*time.Hour)
	age(recent, 23*time.Hour)
	use(Name())

	pool := Connect(t, Empty(t))
	for name, want := range map[string]bool{old: false, recent: true, usedAgain: true} {
		var exists bool
		err := pool.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&exists)
		if err != nil || exists != want {
			t.Errorf("%s exists: %v (%v), want %v", name, exists, err, want)
		}
	}
}
