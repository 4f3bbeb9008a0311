package main

import (
	"errors"
	"fmt"
)

// tableRows make a histogram of the times between two probes, whose handlers share a table.
func (b *bench) tableRows() []row {
	build := func(name string, flags ...string) *program {
		return b.program(name, func(path string) error {
			if err := b.gcc(path, append(flags, "-O2", "testdata/requests.c")...); err != nil {
				return err
			}
			return errors.Join(startsWith(path, "begin", push), startsWith(path, "end", push))
		})
	}
	ours := func(p *program, requests int, exprs, key string) *trial {
		script := fmt.Sprintf(`local began, took = {}, agg.hist("took")
			probe("%s:begin", {%s}, function(e) began[%s] = e.time end)
			probe("%[1]s:end", {%[2]s}, function(e)
				local start = began[%[3]s]
				if start then took:add(e.time - start); began[%[3]s] = nil end
			end)`, p.path, exprs, key)
		return loop(p, requests).under(b.explained(script, "in Lua", false), histogramOf(requests))
	}
	inTurn, together := build("requests"), build("requests-together", "-DTOGETHER")
	bpftrace := loop(inTurn, b.calls).underEach(b.bpftraces(fmt.Sprintf(`uprobe:%s:begin { @start[tid] = nsecs; }
		uprobe:%[1]s:end /@start[tid]/ { @took = hist(nsecs - @start[tid]); delete(@start[tid]); }`, inTurn.path)), histogramOf(b.calls))
	latency := row{"latency, table", cost, ours(inTurn, b.calls, "", "e.tid"), bpftrace, 1}
	for _, t := range latency.trials() {
		t.brief = true
	}
	byID := func(keys int) *trial { return ours(together, keys, `"id"`, "e.id") }
	return []row{latency, {"10x keys, time", wall, byID(10 * b.calls), []*trial{byID(b.calls)}, 12}}
}
