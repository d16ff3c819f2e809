package jobs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/stintq/stint/internal/catalog"
)

// MarshalJSON implements [json.Marshaler].
func (s Settings) MarshalJSON() ([]byte, error) {
	fields := settingsAsJSON(catalog.QueueSettings, s)
	fields["name"], fields["guarantee"] = s.Name, orNull(s.Guarantee)
	return json.Marshal(fields)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Settings) UnmarshalJSON(text []byte) error {
	type plain Settings
	return settingsFromJSON(catalog.QueueSettings, text, (*plain)(s))
}

// settingsAsJSON gives a duration in seconds, under its name with "_seconds".
func settingsAsJSON(table []catalog.Setting, settings any) map[string]any {
	fields := map[string]any{}
	for _, setting := range table {
		name, value := setting.Name, setting.Get(settings)
		if setting.Kind == catalog.Duration {
			name += "_seconds"
		}
		if d, ok := value.(time.Duration); ok {
			value = d.Seconds()
		}
		fields[name] = value
	}
	return fields
}

// settingsFromJSON reads durations from their seconds, and the other fields by their tags.
func settingsFromJSON(table []catalog.Setting, text []byte, settings any) error {
	var fields map[string]any
	if err := cmp.Or(json.Unmarshal(text, &fields), json.Unmarshal(text, settings)); err != nil {
		return err
	}
	for _, setting := range table {
		name := setting.Name + "_seconds"
		if n, ok := fields[name].(float64); ok && setting.Kind == catalog.Duration {
			setting.Set(settings, fromSeconds(n))
		} else if fields[name] != nil {
			return fmt.Errorf("%s must be a number", name)
		}
	}
	return nil
}

// fromSeconds stops at what a time.Duration holds.
func fromSeconds(n float64) time.Duration {
	const longest = float64(math.MaxInt64 / time.Second)
	whole, fraction := math.Modf(max(-longest, min(n, longest)))
	return time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1e9))
}
