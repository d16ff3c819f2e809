package inspect

import "strings"

const (
	grantsLost = "The schema's privileges are not as stint granted them"
	runMigrate = `Run "stint migrate" as the schema's owner, which repairs it.`
)

// damage makes a check for one kind of what a restore or a copy leaves wrong.
func damage(kind, summary string) func(*facts) []Finding {
	return func(f *facts) []Finding {
		var details []string
		for _, d := range f.damage {
			if d.Kind == kind {
				details = append(details, d.Detail)
			}
		}
		if len(details) == 0 {
			return nil
		}
		return []Finding{{Summary: summary, Evidence: "As after a restore or a copy, " + strings.Join(details, "; ") + ".", NextStep: runMigrate}}
	}
}
