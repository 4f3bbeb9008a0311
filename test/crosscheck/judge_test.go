package crosscheck

import (
	"slices"
	"strings"
	"testing"
)

// eventsOf parses events of the form "TIME VALUE", all at one instruction.
func eventsOf(texts ...string) []event {
	var events []event
	for _, text := range texts {
		events = append(events, event{at: 8, values: strings.Fields(text)})
	}
	return events
}

func TestOnlyEvidenceExcusesAMismatch(t *testing.T) {
	gcc, plain, clang := build{compiler: "gcc", level: "-O2"}, build{compiler: "gcc", level: "-O0"}, build{compiler: "clang", level: "-O2"}
	truth := eventsOf("1 10", "2 20")
	for _, test := range []struct {
		name              string
		build             build
		events, witnessed []event
		want              []kind
	}{
		{"all is right", gcc, truth, nil, nil},
		{"nil is not wrong", gcc, eventsOf("1 nil", "2 20"), nil, nil},
		{"gdb reads the right value", gcc, eventsOf("1 11", "2 20"), truth, []kind{wrongValue}},
		{"gdb reads nothing", gcc, eventsOf("1 11", "2 20"), eventsOf("1 nil"), []kind{wrongValue}},
		{"gdb reads the same at another time", gcc, eventsOf("1 11", "2 20"), eventsOf("2 11"), []kind{wrongValue}},
		{"gdb reads the same", gcc, eventsOf("1 11", "2 20"), eventsOf("1 11"), []kind{staleLocation}},
		{"unoptimized code has no excuse", plain, eventsOf("1 11", "2 20"), eventsOf("1 11"), []kind{wrongValue}},
		{"it is the entry value", gcc, eventsOf("1 10", "2 7"), eventsOf("2 entry"), []kind{staleEntry}},
		{"it is not the entry value", gcc, eventsOf("1 10", "2 8"), eventsOf("2 entry"), []kind{wrongValue}},
		{"the row ran", gcc, truth[1:], truth, []kind{missedPass}},
		{"the row did not run", gcc, truth[1:], truth[1:], []kind{noRow}},
		{"one run of a row gave two events", gcc, eventsOf("1 10", "1 10", "2 20"), truth, []kind{doubledPass}},
		{"a marker ran once too often", gcc, eventsOf("1 10", "2 20", "3 30"), eventsOf("3 30"), []kind{strayRow}},
		{"a line with a call has a better row", clang, eventsOf("1 10", "2 20", "3 30"), eventsOf("3 30"), []kind{doubledPass}},
	} {
		h := hearing{
			mark: mark{hasEffect: true, values: []value{clock, {root: "x"}}}, build: test.build,
			passes: truth, events: test.events, pairs: align(truth, test.events), witnessed: test.witnessed,
			starts: []int64{8}, rows: []row{{at: 8}}, entered: func(value, string) []string { return []string{"7"} },
		}
		var got []kind
		for _, m := range h.judge() {
			got = append(got, m.kind)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
