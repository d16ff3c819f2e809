package testdb

import "testing"

func TestMain(m *testing.M) { Main(m) }

func TestDatabasesAndRolesLastOneTest(t *testing.T) {
	t.Parallel()
	pool := New(t)
	var database, role string
	t.Run("inner", func(t *testing.T) {
		databaseURL := URL(t)
		inner, limited := Connect(t, databaseURL), Connect(t, Role(t, databaseURL, ""))
		Exec(t, inner, `CREATE TABLE mine ()`)
		if Value[bool](t, pool, `SELECT to_regclass('mine') IS NOT NULL`) {
			t.Error("one test sees another's table")
		}
		database = Value[string](t, limited, `SELECT current_database()`)
		role = Value[string](t, limited, `SELECT current_user`)
		Exec(t, Begin(t, inner), `LOCK mine`) // left open
	})
	if Value[bool](t, pool, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1) OR to_regrole($2) IS NOT NULL`, database, role) {
		t.Errorf("database %s or role %s outlived its test", database, role)
	}
}
