package metrics

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestOnlyAGivenHostLeavesLoopback(t *testing.T) {
	for given, want := range map[string]string{
		"9100": "127.0.0.1:9100", ":9100": "127.0.0.1:9100", "[]:9100": "127.0.0.1:9100",
		"0.0.0.0:9100": "0.0.0.0:9100", "[::1]:9100": "[::1]:9100",
		"": "", ":": "", "localhost": "", "65536": "", "-1": "", "::1": "",
	} {
		if got, err := Address(given); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v; want %q", given, got, err, want)
		}
	}
}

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
