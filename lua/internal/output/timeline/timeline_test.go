package timeline

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestSpansThatDoNotNestAreAsynchronousAndTheFileIsAlwaysWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.json")
	w, err := Create(path, t.Fail)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	entries := func() string {
		var document struct {
			TraceEvents []struct {
				Ph      string
				Ts, Dur float64
			}
		}
		data, _ := os.ReadFile(path)
		if err := json.Unmarshal(data, &document); err != nil {
			t.Fatalf("%v in %s", err, data)
		}
		return fmt.Sprint(document.TraceEvents)
	}
	if got := entries(); got != "[]" {
		t.Errorf("a new file holds %s", got)
	}
	for _, s := range []span{{2000, 3000}, {3000, 4005}, {1000, 5000}, {4500, 6000}} {
		w.Add(&Event{PID: 1, TID: 2, Time: s.end, Duration: s.end - s.start, IsSpan: true})
		w.Flush()
	}
	if got, want := entries(), "[{M 0 0} {X 2 1} {X 3 1.005} {X 1 4} {b 4.5 0} {e 6 0}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
