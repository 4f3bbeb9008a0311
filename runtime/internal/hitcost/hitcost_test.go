package hitcost

import (
	"sync"
	"testing"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/runtime/internal/backend/tracefs"
	"probescript/test/fixture"
)

func TestEachKindIsHitAndHasACost(t *testing.T) {
	fixture.NeedRoot(t)
	for name, open := range map[string]func(backend.Config) (backend.Backend, error){"bpf": bpf.Open, "tracefs": tracefs.Open, "ptrace": ptrace.Open} {
		var mu sync.Mutex
		var hits, bytes [Kinds]int
		costs, err := Measure(func(config backend.Config) (backend.Backend, error) {
			config.Deliver = func(hit *backend.Hit) {
				mu.Lock()
				defer mu.Unlock()
				hits[hit.Point], bytes[hit.Point] = hits[hit.Point]+1, len(hit.Data)
			}
			return open(config)
		})
		fixture.Must(t, err)
		t.Log(name, costs)
		for kind := range Kinds {
			want := batches * batchSize
			if kind == InKernel && name == "ptrace" {
				want = 0
			}
			if hits[kind] != want {
				t.Errorf("%s: kind %d had %d hits; want %d", name, kind, hits[kind], want)
			}
		}
		if costs[Emulated] == 0 || costs[Stepped] == 0 || bytes[Byte] < copied {
			t.Errorf("%s: the costs are %v, with %d bytes of stack", name, costs, bytes[Byte])
		}
	}
}
