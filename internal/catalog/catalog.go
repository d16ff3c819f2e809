// Package catalog lists the states of a job, the reasons of a dead letter, and the settings. Validation,
// flags, YAML keys, help and the dashboard derive from these tables, and this package's tests check that
// the schema and package jobs agree with them.
package catalog

// namesWhere returns the names of the rows that keep accepts.
func namesWhere[Row any](rows []Row, keep func(Row) (name string, ok bool)) (names []string) {
	for _, row := range rows {
		if name, ok := keep(row); ok {
			names = append(names, name)
		}
	}
	return names
}
