package execute

import "testing"

func TestRiskOf(t *testing.T) {
	t.Parallel()
	for want, statements := range map[risk][]string{
		0: {
			``, `SELECT CASE WHEN a THEN 1 END FROM t`, `SELECT 1;;`,
			`SELECT '; COMMIT', "; COMMIT", $a$; COMMIT$a$, E'\'; COMMIT' /* /* */ ; COMMIT */ -- ; COMMIT`,
			`SAVEPOINT a; ROLLBACK TO a; rollback work to savepoint a; RELEASE a`,
		},
		callsFunctions: {`SELECT f($1)`, `WITH a AS (SELECT 1) TABLE a`, `INSERT INTO t VALUES ($1)`, `UPDATE t SET role = 'x'`},
		altersSession: {
			`SET LOCAL ROLE a`, `SET CONSTRAINTS ALL DEFERRED`, `SELECT set_config('a.b', $1, true)`, `SELECT pg_advisory_lock(1)`,
			`SELECT 1 INTO TEMP t`, `CREATE TEMP TABLE t ()`, `DO $$ BEGIN COMMIT; END $$`, `CALL p()`, `PREPARE p AS SELECT 1`, `SELECT '`,
			`CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END`,
		},
		altersSession | setsForSession: {`SET a.b = 1`, `reset role`, `SELECT pg_catalog.set_config($1, $2, false)`},
		commits:                        {`COMMIT`, "-- why\nend", `SELECT 1; Commit And Chain`, `PREPARE TRANSACTION 'a'`},
		commits | altersSession:        {`CREATE PROCEDURE p() BEGIN ATOMIC END; COMMIT`},
		rollsBack:                      {`ROLLBACK`, `ABORT AND CHAIN`, `rollback work; SELECT 1`},
	} {
		for _, sql := range statements {
			if got := riskOf(sql); got != want {
				t.Errorf("%s: got %05b, want %05b", sql, got, want)
			}
		}
	}
}
