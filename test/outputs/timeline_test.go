package outputs

import (
	"os"
	"testing"
)

func TestTimeline(t *testing.T) {
	f := withProgram(t, `
		local function nothing() end
		probe("left%return", nothing)
		probe("leaf%return", {"size", "name"}, nothing)
		probe("impostor", {"duration"}, function() print("seen") if arg[1] == "fail" then error("oops") end end)`)
	const events = `jq -c '.traceEvents[] | select(.ph != "M") | [.ph, .name, .args.size // .args.duration, .args.name]' t.json`
	leaf, left := `["X","leaf",100,"plain"]`, `["X","left",null,null]`
	want := []string{leaf, left, leaf, left, leaf, left, `["X","leaf",7,{"base64":"PC90ZXh0PiYiCjv/"}]`, `["i","impostor",5,null]`}

	f.prints("./ps --timeline t.json s.lua -- ./t >out;"+events, want...)
	f.prints(`jq -r '.traceEvents[] | select(.ph == "M") | "\(.name) \(.pid == .tid) \(.args.name)"' t.json`,
		"process_name true t", "thread_name true t", `thread_name false </text>&"\n\xff`)
	f.prints(`jq '[.traceEvents[] | select(.ph == "X")] | .[1].ts < .[0].ts and .[0].dur > 0 and .[0].ts + .[0].dur < .[1].ts + .[1].dur' t.json`, "true")
	f.prints("./ps --timeline t.json s.lua fail -- ./t >out && exit 1;"+events, want...)
	f.prints("./ps --timeline /dev/stdout -o out s.lua -- ./t | cat >t.json;"+events, want...)

	interrupted := f.start("./ps", "--timeline", "t.json", "s.lua", "--", "./t", "wait")
	interrupted.await("seen")
	f.prints(events, want...) // whole while the trace runs, and so after SIGKILL
	interrupted.end(os.Interrupt)
	f.prints(events, want...)

	f.prints("./ps --timeline none/t.json s.lua -- ./t 2>&1 || echo $?", "probescript: --timeline: open none/t.json: no such file or directory", "1")
}

func TestATimelineThatCannotBeWrittenEndsTheTrace(t *testing.T) {
	f := withProgram(t, `local calls = agg.count("calls") probe("leaf", {"name"}, function() calls:add() end) probe("left%return", {}, function() end)`)
	// The program waits for the end of its input, which does not come.
	full := f.start("sh", "-c", "ulimit -f 1; ./ps --timeline t.json s.lua -- ./t wait; echo status $?")
	full.await("calls: ")
	full.await("probescript: the timeline is incomplete: write t.json: file too large")
	if status := full.await("status "); status != "1" {
		t.Errorf("status %s", status)
	}
	f.prints(`jq '.traceEvents | type' t.json`, `"array"`)
}
