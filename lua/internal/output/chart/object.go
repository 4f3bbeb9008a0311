package chart

import (
	"math"

	"probescript/internal/agg"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/value"
)

func member(name string, v value.Value) value.Member { return value.Member{Name: name, Value: v} }
func text(s string) value.Value                      { return value.Value{Kind: value.KindString, Text: s} }
func count(n uint64) value.Value                     { return agg.Uint(n).Value() }
func list(items []value.Value) value.Value           { return value.Value{Kind: value.KindList, Items: items} }

func record(members ...value.Member) value.Value {
	return value.Value{Kind: value.KindStruct, Members: members}
}

// Value returns a key's value as a script sees it: a number, or the statistics.
func Value(d *agg.Description, c *agg.Cells) value.Value {
	if d.Kind < plan.AggregateStats {
		return d.Weight(c).Value()
	}
	v := record(member("count", count(c.Count)), member("sum", c.Sum.Value()))
	if c.Count > 0 {
		average := value.Value{Kind: value.KindFloat, Bits: math.Float64bits(c.Average())}
		v.Members = append(v.Members, member("min", c.Min.Value()), member("max", c.Max.Value()), member("avg", average))
	}
	return v
}

// Row returns a row as a script sees it.
func Row(d *agg.Description, row *agg.Row) value.Value {
	v := record(member("keys", list(row.Keys)), member("value", Value(d, &row.Cells)))
	if kind := d.RowBound(row.Bounds); kind != bound.Exact {
		v.Members = append(v.Members, member("bound", text(kind.String())))
	}
	return v
}

// Object returns the whole aggregation, for JSON.
func Object(s *agg.Snapshot) value.Value {
	rows := make([]value.Value, len(s.Rows))
	for i := range s.Rows {
		rows[i] = Row(&s.Description, &s.Rows[i])
		if s.Kind == plan.AggregateHist {
			rows[i].Members = append(rows[i].Members, distribution(&s.Rows[i].Cells, s.Linear)...)
		}
	}
	var unit value.Value
	if s.Unit != "" {
		unit = text(s.Unit)
	}
	names := make([]value.Value, len(s.KeyNames))
	for i, name := range s.KeyNames {
		names[i] = text(name)
	}
	object := record(
		member("type", text("aggregation")), member("name", text(s.Name)), member("kind", text(s.Kind.String())),
		member("unit", unit), member("keys", list(names)), member("rows", list(rows)),
		member("dropped", count(s.Dropped)), member("skipped", count(s.Skipped)),
	)
	if s.Lost > 0 {
		object.Members = append(object.Members, member("lost", count(s.Lost)))
	}
	if len(s.Causes) > 0 {
		sentences := make([]value.Value, len(s.Causes))
		for i, cause := range s.Causes {
			sentences[i] = text(cause.Why)
		}
		object.Members = append(object.Members, member("bound", text(s.RowBound(s.Whole).String())), member("why", list(sentences)))
	}
	return object
}

func distribution(c *agg.Cells, linear plan.Linear) []value.Member {
	end := func(f float64) value.Value {
		if math.IsInf(f, 0) {
			return value.Value{}
		}
		return agg.Real(f).Value()
	}
	var buckets []value.Value
	for _, b := range c.Buckets(linear) {
		if b.Count > 0 {
			buckets = append(buckets, record(member("low", end(b.Low)), member("high", end(b.High)), member("count", count(b.Count))))
		}
	}
	return []value.Member{
		member("p50", c.Percentile(50).Value()), member("p90", c.Percentile(90).Value()), member("p99", c.Percentile(99).Value()),
		member("buckets", list(buckets)),
	}
}
