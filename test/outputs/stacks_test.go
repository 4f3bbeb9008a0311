package outputs

import (
	"encoding/xml"
	"math"
	"strings"
	"testing"
)

func TestStacks(t *testing.T) {
	f := withProgram(t, `
		local calls, sizes = agg.count("<b>calls"), agg.sum("sizes", {unit = "bytes", keys = {"name"}})
		probe("leaf", {"size", "name", "$stack"}, function(e) calls:add(e.stack) sizes:add(e.size, e.name, e.stack) end)
		run()
		assert(calls:get(calls:rows()[1].keys[1]) == 3)
		print(calls)
		calls:write("c.folded") calls:write("c.svg") calls:write("c.pb.gz") sizes:write("s.pb.gz") sizes:write("s.folded")`)
	f.prints(`./ps s.lua -- ./t >out; grep -A2 '^  [0-9]' out | sed 's| at /.*/| |'`,
		"  3", "      leaf t.c:5", "      left t.c:6", "--", "  1", "      leaf t.c:5", "      "+escaped+" t.c:7")

	folded := strings.ReplaceAll(escaped, ";", `\x3b`)
	f.prints(`grep -Eo '(main;left|worker;).*' c.folded | sort`, "main;left;leaf 3", "worker;"+folded+";leaf 1")
	f.prints(`sed 's/;.* / /' s.folded`, folded+" 7", "plain 300")

	const top = ` 2>&1 | awk '$6 ~ /^(leaf|left|main|<.*)$/ { print $6, $1, $4 }' | LC_ALL=C sort`
	f.prints("go tool pprof -top c.pb.gz"+top, escaped+" 0 1", "leaf 4 4", "left 0 3", "main 0 3")
	f.prints("go tool pprof -top -tagfocus name=plain s.pb.gz"+top, "leaf 300B 300B", "left 0 300B", "main 0 300B")
	f.prints(`go tool pprof -traces -lines c.pb.gz | grep -Eo '(leaf|left) .*' | sed 's| /.*/| |' | sort -u`, "leaf t.c:5", "left t.c:6")

	type rect struct {
		X     float64 `xml:"x,attr"`
		Y     float64 `xml:"y,attr"`
		Width float64 `xml:"width,attr"`
	}
	var svg struct {
		Headings []string `xml:"text"`
		Boxes    []struct {
			Title string `xml:"title"`
			Text  string `xml:"text"`
			Rect  rect   `xml:"rect"`
		} `xml:"g"`
	}
	source := f.sh("cat c.svg")
	if err := xml.Unmarshal([]byte(source), &svg); err != nil || svg.Headings[0] != "<b>calls" {
		t.Fatalf("%v in %s", err, source)
	}
	boxes := map[string]rect{}
	for _, box := range svg.Boxes {
		if boxes[box.Title] = box.Rect; !strings.HasPrefix(box.Title, box.Text+" (") {
			t.Errorf("the box %q is labelled %q", box.Title, box.Text)
		}
	}
	all, left, leaf, odd := boxes["all (4, 100.00%)"], boxes["left (3, 75.00%)"], boxes["leaf (3, 75.00%)"], boxes[escaped+" (1, 25.00%)"]
	if all.Width < 1000 || math.Abs(left.Width-all.Width*3/4) > 1 || math.Abs(odd.Width-all.Width/4) > 1 || leaf.X != left.X || leaf.Y <= left.Y {
		t.Errorf("the boxes are %v", boxes)
	}
	if strings.Count(source, "http") != 1 || strings.Contains(source, "<script") { // that one names the namespace
		t.Errorf("the graph is not self-contained: %s", source)
	}
}

func TestAFailedWriteLosesNothing(t *testing.T) {
	f := withScript(t, `local s = agg.sum("s") s:add(2^63, "k") s:get() s:write(arg[1])`)
	f.sh("echo old >old.pb.gz; echo old >old.svg; mkdir dir.svg; ln -s old.svg link.svg; ln -s new.svg dangling.svg; ln -s loop.svg loop.svg")
	for file, why := range map[string]string{
		"a.png":        "its name must end in .svg (a flame graph), .pb.gz (pprof) or .folded",
		"none/a.svg":   "no such file or directory",
		"dir.svg":      "is a directory",
		"old.pb.gz":    "pprof holds signed 64-bit integers, and 9223372036854775808 is none; .folded and .svg take it",
		"old.svg":      "file too large",
		"new.svg":      "file too large",
		"link.svg":     "file too large",
		"dangling.svg": "file too large",
		"loop.svg":     "too many levels of symbolic links",
	} {
		limit := map[string]string{"file too large": "ulimit -f 1;"}[why]
		f.prints(limit+"./ps s.lua "+file+" 2>&1 || echo $?", "s:", "  9223372036854775808  k", "s.lua:1: cannot write "+file+": "+why, "1")
	}
	f.prints("cat old.*; LC_ALL=C ls -A", "old", "old", "dangling.svg", "dir.svg", "link.svg", "loop.svg", "old.pb.gz", "old.svg", "ps", "s.lua")
}

func TestWriteGoesWhereANameLeads(t *testing.T) {
	f := withScript(t, `local c = agg.count() c:add("k") c:write(arg[1])`)
	f.sh(`mkdir -p far/away; echo a longer text >far/old; chmod 640 far/old; mkfifo fifo.folded
		ln -s far/away away; ln -s ../old away/hop; ln -s away/hop link.folded; ln -s far/new dangling.folded`)
	f.prints("./ps s.lua link.folded; readlink link.folded; cat far/old; stat -c %a far/old", "away/hop", "k 1", "640")
	f.prints("./ps s.lua dangling.folded; readlink dangling.folded; cat far/new", "far/new", "k 1")
	f.prints("./ps s.lua fifo.folded & timeout 60 cat fifo.folded; wait; stat -c %F fifo.folded", "k 1", "fifo")
	f.prints("ls -A far", "away", "new", "old")
}
