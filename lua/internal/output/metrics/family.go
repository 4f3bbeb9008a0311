package metrics

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/lua/internal/output/chart"
	"probescript/lua/internal/output/flame"
)

const (
	leftOutName = "probescript_left_out_total"
	lostName    = "probescript_lost_total"
	boundName   = "probescript_bound"
	// fixedPowers is how many powers of two every such histogram has, so that those of several hosts can be added.
	fixedPowers = 41
)

var (
	perSecond = map[string]float64{"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1}
	notInName = regexp.MustCompile(`\W+`)
)

// family is the series of one aggregation.
type family struct {
	*agg.Map
	name    string
	divisor float64 // from the aggregation's unit to that of the series
}

// newFamily names the nth aggregation that wants a name. Times are served in seconds, as is Prometheus's custom.
func newFamily(m *agg.Map, nth int) family {
	f := family{m, "probescript_" + cmp.Or(strings.Trim(notInName.ReplaceAllString(m.Name, "_"), "_"), m.Kind.String()), 1}
	if nth > 1 {
		f.name += "_" + strconv.Itoa(nth)
	}
	suffix := ""
	switch {
	case m.Kind == plan.AggregateCount:
		suffix = "_total"
	case perSecond[m.Unit] != 0:
		suffix, f.divisor = "_seconds", perSecond[m.Unit]
	case m.Unit == "bytes":
		suffix = "_bytes"
	}
	f.name = strings.TrimSuffix(f.name, suffix) + suffix
	return f
}

// names returns all that the family's series may be called.
func (f family) names() []string {
	if f.Kind < plan.AggregateStats {
		return []string{f.name}
	}
	return []string{f.name, f.name + "_count", f.name + "_sum", f.name + "_bucket", f.name + "_min", f.name + "_max"}
}

// series is the rows whose keys read the same as labels, such as 1 and "1".
type series struct {
	labels []string
	agg.Cells
}

func merge(s *agg.Snapshot, width int) map[string]*series {
	all := map[string]*series{}
	for i := range s.Rows {
		labels := make([]string, width)
		for at, key := range s.Rows[i].Keys {
			labels[at] = label(key)
		}
		id := strings.Join(labels, "\xff") // which is in no UTF-8
		if all[id] == nil {
			all[id] = &series{labels: labels}
		}
		all[id].Merge(&s.Rows[i].Cells)
	}
	if len(all) == 0 && width == 0 {
		all[""] = new(series)
	}
	return all
}

func label(key value.Value) string {
	switch {
	case key.Stack != nil:
		return flame.Fold(key)
	case key.Kind == value.KindString && utf8.ValidString(key.Text):
		return key.Text
	}
	return chart.Key(key)
}

// failed makes a scrape fail, and say why.
func failed(err error) prometheus.Metric {
	return prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
}

func (f family) collect(out chan<- prometheus.Metric) {
	send := func(m prometheus.Metric, err error) {
		if err != nil {
			m = failed(err)
		}
		out <- m
	}
	s := f.Snapshot()
	labels, help := s.Labels(), fmt.Sprintf("agg.%s(%q)", f.Kind, f.Name)
	describe := func(suffix string) *prometheus.Desc { return prometheus.NewDesc(f.name+suffix, help, labels, nil) }
	main, least, greatest := describe(""), describe("_min"), describe("_max")
	all := merge(s, len(labels))
	ends, fractions := f.ends(all)
	for _, one := range all {
		sum := one.Sum.Float() / f.divisor
		switch f.Kind {
		case plan.AggregateCount:
			send(prometheus.NewConstMetric(main, prometheus.CounterValue, float64(one.Count), one.labels...))
		case plan.AggregateSum:
			send(prometheus.NewConstMetric(main, prometheus.GaugeValue, sum, one.labels...))
		case plan.AggregateStats:
			send(prometheus.NewConstSummary(main, one.Count, sum, nil, one.labels...))
		case plan.AggregateHist:
			send(prometheus.NewConstHistogram(main, one.Count, sum, f.cumulate(one, ends, fractions), one.labels...))
		}
		if f.Kind >= plan.AggregateStats && one.Count > 0 {
			send(prometheus.NewConstMetric(least, prometheus.GaugeValue, one.Min.Float()/f.divisor, one.labels...))
			send(prometheus.NewConstMetric(greatest, prometheus.GaugeValue, one.Max.Float()/f.divisor, one.labels...))
		}
	}
	missed := f.EverMissed()
	leftOut := prometheus.NewDesc(leftOutName, "Updates that an aggregation does not hold.", []string{"metric", "reason"}, nil)
	send(prometheus.NewConstMetric(leftOut, prometheus.CounterValue, float64(missed.Dropped), f.name, "max_keys"))
	send(prometheus.NewConstMetric(leftOut, prometheus.CounterValue, float64(missed.Skipped), f.name, "no_value"))
	if len(s.Causes) > 0 {
		inexact := prometheus.NewDesc(boundName, "1 for an aggregation whose figures may be off.", []string{"metric", "bound"}, nil)
		send(prometheus.NewConstMetric(inexact, prometheus.GaugeValue, 1, f.name, s.RowBound(s.Whole).String()))
	}
}

// ends returns, in order, where the buckets of all a histogram's series end, and whether any holds a fraction.
func (f family) ends(all map[string]*series) (list []float64, fractions bool) {
	ends := map[float64]bool{}
	if l := f.Linear; l.Step != 0 {
		for end := l.Min; end <= l.Max; end += l.Step {
			ends[float64(end)] = true
		}
	} else {
		for power := range fixedPowers {
			ends[math.Ldexp(1, power)] = true
		}
	}
	for _, one := range all {
		fractions = fractions || one.Fractions
		for _, b := range one.Buckets(f.Linear) {
			ends[b.High] = true
		}
	}
	delete(ends, math.Inf(1))
	return slices.Sorted(maps.Keys(ends)), fractions
}

// cumulate counts the values up to each end. Prometheus's bounds are inclusive, so where a bucket stops short of its
// end, the bound is the greatest value that it can hold.
func (f family) cumulate(one *series, ends []float64, fractions bool) map[float64]uint64 {
	counts, buckets, count := map[float64]uint64{}, one.Buckets(f.Linear), uint64(0)
	for _, end := range ends {
		for ; len(buckets) > 0 && buckets[0].High <= end; buckets = buckets[1:] {
			count += buckets[0].Count
		}
		switch {
		case end < 0 && f.Linear.Step == 0:
			counts[end/f.divisor] = count
		case fractions:
			counts[math.Nextafter(end/f.divisor, math.Inf(-1))] = count
		default:
			counts[(end-1)/f.divisor] = count
		}
	}
	return counts
}
