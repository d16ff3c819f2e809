package cron

import (
	"strings"
	"testing"
	"time"
)

func mustParse(t testing.TB, text, zone string) Spec {
	t.Helper()
	spec, err := Parse(text, zone)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func at(t testing.TB, text string) time.Time {
	t.Helper()
	when, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return when
}

// checkTicks compares the ticks that follow after with want, which has spaces between them.
func checkTicks(t *testing.T, spec Spec, after time.Time, layout, want string) {
	t.Helper()
	var got []string
	for range strings.Fields(want) {
		after = spec.Next(after)
		got = append(got, after.Format(layout))
	}
	if got := strings.Join(got, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestReadsAsCrontabDoes(t *testing.T) {
	thursday := at(t, "2026-01-01T00:00:00Z")
	for text, want := range map[string]string{
		"0 3 * * *":                 "260101T0300 260102T0300",
		" 05\t3  * * *\r\n":         "260101T0305 260102T0305",
		"*/25 * * * *":              "260101T0025 260101T0050 260101T0100",
		"*/60 */24 * * *":           "260102T0000 260103T0000",
		"10-30/10,45 0 * * *":       "260101T0010 260101T0020 260101T0030 260101T0045 260102T0010",
		"50/5 0 * * *":              "260101T0050 260101T0055 260102T0050",
		"0 0 * * 7":                 "260104T0000 260111T0000",
		"0 0 * * Fri-SUN":           "260102T0000 260103T0000 260104T0000 260109T0000",
		"0 0 * * 0-0":               "260104T0000 260111T0000",
		"0 0 1 march,DEC *":         "260301T0000 261201T0000",
		"0 0 13 * fri":              "260102T0000 260109T0000 260113T0000 260116T0000", // either day
		"0 0 */2 * fri":             "260109T0000 260123T0000",                         // both, after a star
		"0 0 1-31 * fri":            "260102T0000 260103T0000",
		"0 0 31 * *":                "260131T0000 260331T0000",
		"0 0 31 2 mon":              "260202T0000 260209T0000",
		"0 0 29 2 *":                "280229T0000 320229T0000",
		"0 0 29 2 */7":              "320229T0000 600229T0000",
		"0 0 * * mon/2":             "260102T0000 260105T0000 260107T0000 260109T0000",
		"0 0 * * 4/3":               "260108T0000 260115T0000",
		"0 0 * * 7/2":               "260104T0000 260111T0000",
		"0 0 * * mon-sun/2":         "260102T0000 260104T0000 260105T0000",
		"0 0 L * *":                 "260131T0000 260228T0000 260331T0000 260430T0000",
		"0 0 l feb *":               "260228T0000 270228T0000 280229T0000",
		"0 0 15,L * *":              "260115T0000 260131T0000 260215T0000 260228T0000",
		"0 0 L * wed":               "260107T0000 260114T0000 260121T0000 260128T0000 260131T0000",
		"@hourly":                   "260101T0100 260101T0200",
		"@daily":                    "260102T0000",
		"@midnight":                 "260102T0000",
		"@weekly":                   "260104T0000",
		"@monthly":                  "260201T0000",
		"@yearly":                   "270101T0000",
		"@Annually":                 "270101T0000",
		"@every 1h30m":              "260101T0130 260101T0300",
		"@every 168h":               "260108T0000 260115T0000",
		"0 0 1 jan-dec/3 sun-sat/7": "260104T0000",
	} {
		t.Run(text, func(t *testing.T) { checkTicks(t, mustParse(t, text, ""), thursday, "060102T1504", want) })
	}
}

var refused = map[string]string{
	"":                       "empty",
	"  ":                     "empty",
	"TZ=0":                   "as the schedule's zone",
	"CRON_TZ=UTC":            "as the schedule's zone",
	"CRON_TZ=UTC 0 3 * * *":  "as the schedule's zone",
	"0 0 31 2 *":             "never tick",
	"0 0 31 4,6 */2":         "never tick",
	"* * * *":                "has 4",
	"0 0 3 * * *":            "has 6",
	"60 * * * *":             `minute: "60" is not a number from 0 to 59`,
	"0 24 * * *":             "hour",
	"0 0 0 * *":              "day of month",
	"0 0 L-2 * *":            "takes no range",
	"0 0 L/2 * *":            "takes no range",
	"0 0 * * 5L":             "day of week",
	"0 L * * *":              "hour",
	"0 0 ? * *":              "day of month",
	"0 0 * ju *":             "month",
	"0 0 * * 8":              "a name such as mon",
	"1,,2 * * * *":           "minute",
	"+1 * * * *":             "minute",
	"*/0 * * * *":            "step",
	"*/90 * * * *":           "@every",
	"0 22-2 * * *":           `"22-23,0-2"`,
	"@reboot":                "@daily",
	"@daily 3":               "on its own",
	"@every":                 "30s",
	"@every 0s":              "30s",
	"@every -5s":             "30s",
	"@every 1500ms":          "whole number",
	"@every 9000h":           "8784h",
	strings.Repeat("1", 513): "512 bytes",
}

func TestRefusalNamesTheCause(t *testing.T) {
	for text, want := range refused {
		if _, err := Parse(text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want an error with %q", text, err, want)
		}
	}
	for _, zone := range []string{"Local", "localtime", "right/UTC", "Mars/Olympus", "+02:00", "Europe", " UTC"} {
		if _, err := Parse("@daily", zone); err == nil || !strings.Contains(err.Error(), "IANA") {
			t.Errorf("zone %q gave %v, want an error that asks for an IANA name", zone, err)
		}
	}
}

// Whatever is accepted has ticks, and they move forward.
func FuzzParse(f *testing.F) {
	for text := range refused {
		f.Add(text, uint8(0), uint32(0))
	}
	for i, text := range []string{"30 2 * * *", "*/7 1-3,23 */2 jan-jun fri-sun", "0 0 29 2 */7", "@hourly", "@every 90s"} {
		f.Add(text, uint8(i), uint32(1_772_953_000))
	}
	f.Fuzz(func(t *testing.T, text string, zone uint8, seconds uint32) {
		spec, err := Parse(text, awkwardZones[int(zone)%len(awkwardZones)].name)
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		for range 3 {
			next := spec.Next(after)
			if !next.After(after) {
				t.Fatalf("Next(%v) = %v", after, next)
			}
			if again := spec.Next(next.Add(-time.Second)); !again.Equal(next) {
				t.Fatalf("the tick after %v is %v, but a second before that it is %v", after, next, again)
			}
			after = next
		}
	})
}
