package tracefs

import (
	"encoding/binary"
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

func lowered(t *testing.T, p plan.Point) *source {
	t.Helper()
	probes, err := gather([]backend.Point{{Point: p}}, nil)
	must(t, err)
	return &source{probe: probes[0], layout: probes[0].layout}
}

func TestAKprobeReachesGlobalsBySymbolOrByAddress(t *testing.T) {
	global := words(load(plan.Reg(arch.AMD64.PC), 0x1000, 8))
	for module, want := range map[string]string{"": "@f+4100:u64", "m": "@0xffffffffc0001004:u64"} {
		at := plan.Point{CPU: arch.AMD64, Address: 0xffffffffc0000004, Source: plan.KernelCode{Module: module, Symbol: "f", InSymbol: 4}}
		if l := lowered(t, with(at, global...)).layout; l.args[l.pieces[0].arg].text != want {
			t.Errorf("in %q it fetches %+v; want %s", module, l.args, want)
		}
	}
}

// TestAKprobesStaleBytesAreNoValue makes entries as kernel/trace/trace_probe_tmpl.h does, with 7 where the value goes.
func TestAKprobesStaleBytesAreNoValue(t *testing.T) {
	const room = 4
	for lengths, want := range map[struct{ early, witness, control uint32 }]string{
		{0, 0, 0}: "7", {2 * room, room, 0}: "unreadable", {0, 0, room}: "unsupported", {2 * room, 0, 0}: "unsupported",
	} {
		src := lowered(t, with(plan.Point{CPU: arch.AMD64, Source: plan.KernelCode{Symbol: "f"}}, words(load(arg1, 0, 8))...))
		raw := make([]byte, 256)
		next := uint32(200)
		for i, f := range formatOf(src.layout).fields(0, src.layout) {
			f.offset = 16 + 8*i
			cell := uint64(7)
			switch {
			case f.text == "%di:u64":
				cell = 0x5000
			case f.text == "$comm":
				cell, next = uint64(room<<16|next), next+room
			case f.text == control:
				cell = uint64(lengths.control<<16 | next)
			case strings.HasPrefix(f.text, "-u") && !f.isString:
				cell = uint64(lengths.early<<16 | next)
			case strings.HasPrefix(f.text, "-u"):
				cell = uint64(lengths.witness<<16 | next)
			}
			if binary.LittleEndian.PutUint64(raw[f.offset:], cell); f.isString {
				src.strings = append(src.strings, f)
			} else {
				src.fixed = append(src.fixed, f)
			}
		}
		var m machine
		m.load(src, &perf.Record{Raw: raw})
		data, _ := src.points[0].run(&m, nil, nil)
		equal(t, spell(src.points[0].Plan, data), want)
	}
}

func TestTheProgramCounterIsThatOfAnENDBRThatWasPassedOver(t *testing.T) {
	at := &plan.Point{Source: plan.KernelCode{}, CPU: arch.AMD64, Address: 0xffffffff81000010}
	for _, placed := range []uint64{0xffffffff85200010, 0xffffffff85200014} {
		if got := ownAddress(at, binary.LittleEndian.AppendUint64(make([]byte, 8), placed)); got != 0xffffffff85200010 {
			t.Errorf("for a probe at %#x it is %#x", placed, got)
		}
	}
}
