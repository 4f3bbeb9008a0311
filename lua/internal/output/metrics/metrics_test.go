package metrics

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestAPanicFailsTheScrapeAndIsReported(t *testing.T) {
	crashes := make(chan error, 1)
	s, err := Listen("0", func(crash error) { crashes <- crash })
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.mu.Lock()
	s.families = []family{{Map: nil}}
	s.mu.Unlock()
	response, err := http.Get(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusInternalServerError || strings.Contains(string(body), ".go:") || len(crashes) != 1 {
		t.Errorf("%d crashes, and %s: %s", len(crashes), response.Status, body)
	}
}
