package surface

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// A table may become a view, so a relation's kind is left out. Callers can pass arguments by name,
// so their names are in.
func TestSurfaceOfSQL(t *testing.T) {
	t.Parallel()
	Check(t, "sql.txt", testdb.Value[[]string](t, testdb.New(t), `SELECT array_agg(line) FROM (
		SELECT format('column stint.%s.%s %s', relname, attname, format_type(atttypid, atttypmod))
		FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
		WHERE relnamespace = 'stint'::regnamespace AND relkind IN ('r', 'p', 'v', 'm', 'c') AND relname !~ '^_'
			AND attnum > 0 AND NOT attisdropped AND attname !~ '^_'
		UNION ALL
		SELECT format('function stint.%s(%s) %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid))
		FROM pg_proc WHERE pronamespace = 'stint'::regnamespace AND proname !~ '^_'
		UNION ALL
		SELECT 'sqlstate ' || code[1] FROM pg_proc, regexp_matches(prosrc, '''(ST\d{3})''', 'g') AS code
		WHERE pronamespace = 'stint'::regnamespace) AS surface (line)`))
}
