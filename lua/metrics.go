package lua

import (
	"fmt"

	"probescript/lua/internal/output/metrics"
)

// serveMetrics starts the server of --metrics, if that was given.
func (s *session) serveMetrics() (err error) {
	if s.config.Metrics == "" {
		return nil
	}
	if s.metrics, err = metrics.Listen(s.config.Metrics, s.stop.fail); err != nil {
		return fmt.Errorf("--metrics: %w", err)
	}
	if !s.config.Quiet {
		s.out.Say("metrics at %s", s.metrics.URL)
	}
	return nil
}
