package surface

import (
	"regexp"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stintq/stint/metrics"
)

func TestSurfaceOfMetrics(t *testing.T) {
	t.Parallel()
	descs := make(chan *prometheus.Desc)
	go func() {
		metrics.NewCollector(nil, metrics.Config{}).Describe(descs)
		close(descs)
	}()
	// A Desc shows its fields only as text.
	fields := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: (\{[^}]*\})`)
	var lines []string
	for desc := range descs {
		match := fields.FindStringSubmatch(desc.String())
		if match == nil {
			t.Errorf("found no name and labels in %s", desc)
			continue
		}
		lines = append(lines, match[1]+match[2])
	}
	Check(t, "metrics.txt", lines)
}
