package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
)

// GlobalSettings is the row of stint.settings: the settings that belong to no one queue.
//
// In JSON it is as "stint settings --json" prints it: keep_audit_seconds, or null if that is not set.
type GlobalSettings struct {
	// KeepAudit is how long an entry of the audit log is kept. Nil, the default, keeps all for good.
	KeepAudit *time.Duration
}

// MarshalJSON implements [json.Marshaler].
func (s GlobalSettings) MarshalJSON() ([]byte, error) {
	return json.Marshal(settingsAsJSON(catalog.GlobalSettings, s))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *GlobalSettings) UnmarshalJSON(text []byte) error {
	type plain GlobalSettings
	*s = GlobalSettings{}
	return settingsFromJSON(catalog.GlobalSettings, text, (*plain)(s))
}

// GetGlobalSettings returns the settings that belong to no one queue.
func GetGlobalSettings(ctx context.Context, db DB) (GlobalSettings, error) {
	settings, err := store.Decode[GlobalSettings](store.Queries(db).GlobalSettings(ctx))
	if err != nil {
		return GlobalSettings{}, fmt.Errorf("read the settings: %w", err)
	}
	return settings, nil
}

// GlobalChanges says what [ConfigureGlobal] sets. The fields are those of [GlobalSettings]; a nil
// one is left as it is.
type GlobalChanges struct {
	KeepAudit *time.Duration

	// Reset lists settings to put back to their defaults, by their names in SQL, such as "keep_audit".
	Reset []string
}

// ConfigureGlobal is [Configure] for the settings that belong to no one queue.
func ConfigureGlobal(ctx context.Context, db DB, changes GlobalChanges, opts ...ActionOption) error {
	o, err := action.Apply(action.Note, opts)
	var settings string
	if err == nil {
		settings, err = encodeChanges(catalog.GlobalSettings, changes, changes.Reset)
	}
	if err == nil {
		_, err = store.Queries(db).Configure(ctx, queries.ConfigureParams{Settings: settings, Note: o.Note})
	}
	if err != nil {
		return fmt.Errorf("change the settings: %w", err)
	}
	return nil
}
