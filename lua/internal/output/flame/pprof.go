package flame

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/google/pprof/profile"

	"probescript/internal/agg"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/lua/internal/output/chart"
)

// pprofUnits are pprof's names for the units that it scales.
var pprofUnits = map[string]string{"ns": "nanoseconds", "us": "microseconds", "ms": "milliseconds", "s": "seconds"}

// profiler gives each function and each line one entry in its profile.
type profiler struct {
	profile.Profile
	functions map[frame]*profile.Function
	locations map[frame]*profile.Location
}

// writeProfile writes a sample for each row. Keys that are not stacks become its labels.
func writeProfile(w io.Writer, s *agg.Snapshot) error {
	p := &profiler{functions: map[frame]*profile.Function{}, locations: map[frame]*profile.Location{}}
	// The mapping tells pprof that it need not look for a program to take the names from.
	p.Mapping = []*profile.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}}
	if s.Kind != plan.AggregateCount {
		p.SampleType = []*profile.ValueType{{Type: "updates", Unit: "count"}}
	}
	p.SampleType = append(p.SampleType, &profile.ValueType{Type: render.Escape(s.Name), Unit: cmp.Or(pprofUnits[s.Unit], render.Escape(s.Unit), "count")})
	p.Comments = chart.Notes(s)
	labels, rows := s.Labels(), withLost(s)
	for i := range rows {
		row := &rows[i]
		weight, err := integer(s.Weight(&row.Cells))
		if err != nil {
			return err
		}
		sample := &profile.Sample{Value: []int64{int64(row.Count), weight}[2-len(p.SampleType):], Label: map[string][]string{}}
		var calls []frame
		for at, key := range slices.Backward(row.Keys) {
			if key.Stack != nil {
				calls = append(calls, frames(key)...)
			} else if i < len(s.Rows) {
				sample.Label[labels[at]] = []string{chart.Key(key)}
			}
		}
		if kind := s.WeightBound(row.Bounds); kind != bound.Exact {
			sample.Label["$bound"] = []string{kind.String()}
		}
		if calls == nil {
			for _, name := range slices.Backward(levels(row.Keys)) {
				calls = append(calls, frame{name: name})
			}
		}
		sample.Location = make([]*profile.Location, len(calls))
		for at, f := range calls {
			sample.Location[at] = p.location(f)
		}
		p.Sample = append(p.Sample, sample)
	}
	return p.Write(w)
}

// withLost returns the rows of a snapshot, and after a loss one more, whose count is that of the lost events.
func withLost(s *agg.Snapshot) []agg.Row {
	if s.Lost == 0 {
		return s.Rows
	}
	return append(slices.Clip(s.Rows), agg.Row{Keys: []value.Value{level(lostName)}, Cells: agg.Cells{Count: s.Lost}})
}

// integer rounds a weight to what pprof holds.
func integer(n agg.Number) (int64, error) {
	if n.Compare(agg.Int(math.MinInt64)) < 0 || n.Compare(agg.Int(math.MaxInt64)) > 0 || n.Value().Kind == value.KindFloat && n.Float() >= 1<<63 {
		return 0, fmt.Errorf("pprof holds signed 64-bit integers, and %v is none; .folded and .svg take it", n)
	}
	if v := n.Value(); v.Kind != value.KindFloat {
		return int64(v.Bits), nil
	}
	return int64(math.Round(n.Float())), nil
}

func (p *profiler) location(f frame) *profile.Location {
	if known := p.locations[f]; known != nil {
		return known
	}
	whole := frame{name: f.name, file: f.file}
	if p.functions[whole] == nil {
		p.functions[whole] = &profile.Function{ID: uint64(len(p.Function) + 1), Name: f.name, Filename: f.file}
		p.Function = append(p.Function, p.functions[whole])
	}
	p.locations[f] = &profile.Location{
		ID: uint64(len(p.Location) + 1), Mapping: p.Mapping[0], Line: []profile.Line{{Function: p.functions[whole], Line: f.line}},
	}
	p.Location = append(p.Location, p.locations[f])
	return p.locations[f]
}
