package schema

import (
	"context"
	"encoding/json"
	"fmt"
)

// Damage is something that a restore or a copy has left wrong, and that a migration repairs.
type Damage struct {
	Kind   string // grants, ids, data or citus
	Detail string
}

// FindDamage examines a current schema. It looks for reused ids among the oldest and newest jobs, so
// that its cost does not grow with their number. A thorough look takes in more of them, and also
// reports what does no harm yet.
func FindDamage(ctx context.Context, db DB, thorough bool) ([]Damage, error) {
	var text string
	var damage []Damage
	err := db.QueryRow(ctx, `SELECT coalesce(json_agg(d), '[]')::text FROM stint._damage($1) AS d`, thorough).Scan(&text)
	if err == nil {
		err = json.Unmarshal([]byte(text), &damage)
	}
	if err != nil {
		return nil, fmt.Errorf("examine the stint schema: %w", err)
	}
	return damage, nil
}
