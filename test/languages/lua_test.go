package languages

import (
	"strings"
	"testing"
)

func expect(t *testing.T, got string, want ...string) {
	t.Helper()
	if want := strings.Join(want, "\n") + "\n"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestValuesInLua(t *testing.T) {
	t.Parallel()
	dir, _ := compile(t, "values.c", "gcc -g -O2")
	got := trace(t, dir, "bpf", `probe("pointers", {"*r", "words", "grid", "most", "ratio", "none=*r->next->next"}, function(e)
		local r = e.r
		print(r.hdr.len + r.id, r.color, r.ok, type(r.next), #e.grid, e.grid[2][3], e.most, e.ratio * 4, e.none)
		print(e.words[4] == "d\n\27", e.words[2], (why(e.words, 2)), (why(e.words, 3)), (why(e, "none")), (why(r, "name")))
		print(r.hdr)
		print(json(r.hdr), json(e.grid), json(e.words), json(e.most))
	end)`)
	expect(t, got,
		"16\tGREEN\ttrue\tnumber\t2\t6\t18446744073709551615\t1\tnil",
		"true\tnil\tnull\tunreadable\tnull\tnil",
		`{len=7, tag="get"}`,
		`{"len":7,"tag":"get"}`+"\t[[1,2,3],[4,5,6]]\t"+`["a",null,null,"d\n\u001b"]`+"\t"+`"18446744073709551615"`)
}

// A record holds 48 KiB: the first string fits, the second does not, and what follows it still does.
func TestFullRecord(t *testing.T) {
	t.Parallel()
	dir, _ := compile(t, "values.c", "gcc -g -O2")
	got := trace(t, dir, "bpf", `probe("bounds", {"a=long_text", "b=long_text[:30000]", "c=s[:3]", "n"}, function(e)
		print(e.a == ("x"):rep(32768), (why(e, "a")), e.b, (why(e, "b")), e.c, e.n)
	end, {max_string = 32768})`)
	expect(t, got, "true\ttruncated\t\ttruncated\tabc\t9223372036854775807")
}

func TestHugeStruct(t *testing.T) {
	t.Parallel()
	dir, _ := compile(t, "values.c", "gcc -g -O2")
	got := trace(t, dir, "bpf", `probe("bounds", {"vast", "s"}, function(e)
		print(e.vast["end"], (why(e.vast, "many")), (why(e.vast.many[1][1], "s0")), e.vast.page, e.s)
	end)`)
	expect(t, got, "8\ttruncated\tnull\t\tabcdef")
}

func TestGoroutineID(t *testing.T) {
	t.Parallel()
	dir, _ := compile(t, "values.go", "go build")
	for _, backend := range []string{"bpf", "tracefs"} {
		got := trace(t, dir, backend, `local seen = {}
			probe("main.whoami%return", {"id", "$goid"}, function(e)
				print(e.goid == e.id, seen[e.goid])
				seen[e.goid] = true
			end)`)
		expect(t, got, "true\tnil", "true\tnil", "true\tnil")
	}
}
