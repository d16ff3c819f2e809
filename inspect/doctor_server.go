package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stintq/stint/internal/wording"
)

// serverFacts is the answer of stint._server_facts.
type serverFacts struct {
	Settings []struct{ Name, Value, Role string }
	Unlogged []string
	Holders  []holder // oldest first
	// Acknowledgers are the open transactions that have called stint.acknowledge, oldest first.
	Acknowledgers []holder
	Nodes         []node

	Notifications notificationQueue
}

// holder is something that keeps vacuum from removing rows.
type holder struct {
	Kind, Name, Role, Application string
	Seconds                       *Seconds // nil if the server does not tell this role
	Transactions                  int64
}

var off = []string{"off", "false", "no", "0"}

var unsafeValues = map[string]struct {
	values     []string
	risk, safe string
}{
	"fsync":              {off, "A power failure can corrupt the database, and lose any job.", "on"},
	"full_page_writes":   {off, "A power failure can corrupt the database, unless its file system never tears a page.", "on"},
	"synchronous_commit": {off, "A crash can lose jobs whose enqueue had committed.", "on"},
	"autovacuum":         {off, "The rows of finished jobs are never reclaimed, so claims get ever slower.", "on"},
	"default_transaction_isolation": {
		[]string{"repeatable read", "serializable"},
		"Enqueueing a key that is newer than the transaction's snapshot fails with 40001, unless the application tries again.",
		"'read committed'",
	},
}

func unsafeSettings(f *facts) (found []Finding) {
	for _, s := range f.server.Settings {
		unsafe := unsafeValues[s.Name]
		if !slices.Contains(unsafe.values, s.Value) {
			continue
		}
		finding := Finding{
			Summary:  fmt.Sprintf("The setting %s is %s", s.Name, s.Value),
			Evidence: unsafe.risk,
			NextStep: fmt.Sprintf("Set %s = %s. The runbook shows where it was set.", s.Name, unsafe.safe),
		}
		if s.Role != "" {
			finding.Summary += fmt.Sprintf(" for the role %q", s.Role)
		}
		found = append(found, finding)
	}
	if tables := f.server.Unlogged; len(tables) > 0 {
		found = append(found, Finding{
			Summary:  "Some of stint's tables are unlogged",
			Evidence: "A crash or a failover empties " + strings.Join(tables, ", ") + ".",
			NextStep: fmt.Sprintf("For each, run: ALTER TABLE %s SET LOGGED", tables[0]),
		})
	}
	return found
}

// oldTransactions names only the oldest, since the snapshots of all others may seem as old because of it.
func oldTransactions(f *facts) []Finding {
	old := slices.DeleteFunc(slices.Clone(f.server.Holders), func(h holder) bool {
		if h.Seconds != nil {
			return *h.Seconds < f.transaction
		}
		return h.Transactions < f.transactions
	})
	if len(old) == 0 {
		return nil
	}
	h := old[0]

	evidence := fmt.Sprintf("The %s %s", h.Kind, h.Name)
	if h.Role != "" {
		evidence += fmt.Sprintf(" of the role %q", h.Role)
	}
	if h.Application != "" {
		evidence += fmt.Sprintf(", application %q,", h.Application)
	}
	evidence += " is " + wording.Plural(h.Transactions, "transaction") + " behind"
	if h.Seconds != nil {
		evidence += ", and began " + h.Seconds.String() + " ago"
	}
	evidence += ". Until it ends, stint.jobs only grows."

	next := "End it, or bring its standby back. The runbook shows how."
	if h.Kind == "session" {
		next = fmt.Sprintf("Have its owner end it. If it is abandoned, run: SELECT pg_terminate_backend(%s)", h.Name)
	}
	return []Finding{{Summary: "An old transaction holds back vacuum", Evidence: evidence, NextStep: next}}
}

func openAcknowledgements(f *facts) []Finding {
	old := slices.DeleteFunc(slices.Clone(f.server.Acknowledgers), func(h holder) bool { return *h.Seconds < f.acknowledgement })
	if len(old) == 0 {
		return nil
	}
	h := old[0]
	return []Finding{{
		Summary: "A job waits for the open transaction that has acknowledged it",
		Evidence: fmt.Sprintf("%s open. The oldest is session %s of the role %q, application %q, and began %s ago.",
			wording.Plural(len(old), "such transaction"), h.Name, h.Role, h.Application, h.Seconds),
		NextStep: fmt.Sprintf("Have its owner commit it. If it is abandoned, this rolls it back and retries its job: SELECT pg_terminate_backend(%s)", h.Name),
	}}
}
