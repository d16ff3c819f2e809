package inspect

import "fmt"

// A node is a server of Citus, with its oldest prepared transaction.
type node struct {
	Address string
	// Error is why it could not be asked.
	Error    string
	Prepared *struct {
		Name    string
		Seconds Seconds
		Count   int
	}
}

// stuckOnNodes leaves Citus time to recover a transaction by itself, which it tries once a minute by default.
func stuckOnNodes(f *facts) (found []Finding) {
	for _, n := range f.server.Nodes {
		if n.Error != "" {
			found = append(found, Finding{
				Summary:  "A node of Citus cannot be asked for its prepared transactions",
				Evidence: fmt.Sprintf("%s: %s", n.Address, n.Error),
				NextStep: "Bring the node back, or let this role connect to it.",
			})
		}
		if n.Prepared == nil || n.Prepared.Seconds < f.prepared {
			continue
		}
		found = append(found, Finding{
			Summary: "A prepared transaction is stuck on a node of Citus",
			Evidence: fmt.Sprintf("%q, the oldest of %d on %s, was prepared %s ago. Its job may have succeeded, with an effect that is not yet visible.",
				n.Prepared.Name, n.Prepared.Count, n.Address, n.Prepared.Seconds),
			NextStep: "On the coordinator, run: SELECT recover_prepared_transactions()",
		})
	}
	return found
}
