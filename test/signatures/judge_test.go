package signatures

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// record is one scalar of an argument or a result.
type record struct{ path, text string }

// value returns the name of the parameter that the scalar is part of, or retval.
func (r record) value() string {
	name, _, _ := strings.Cut(r.path, ".")
	return name
}

// parseRecords returns the records of each function.
func parseRecords(output string) map[string][]record {
	records := map[string][]record{}
	for line := range strings.Lines(output) {
		name, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		path, text, _ := strings.Cut(rest, " ")
		records[name] = append(records[name], record{path, text})
	}
	return records
}

// prelude prints records as the program does. The text of a nil is its reason, in angle brackets.
const prelude = `local function lookup(v, path)
  for key in path:gmatch("[^.]+") do
    key = tonumber(key) or key
    if type(v) ~= "table" and type(v) ~= "userdata" then return "the scalar " .. tostring(v) end
    if v[key] == nil then
      local code, reason = why(v, key)
      return code and "<" .. code .. ": " .. tostring(reason) .. ">" or "nothing, and no reason"
    end
    v = v[key]
  end
  return tostring(v)
end

local function watch(name, spec, exprs, paths)
  local function show(text)
    for path in paths:gmatch("%S+") do print(name .. " " .. path .. " " .. text(path)) end
  end
  local ok, err = pcall(probe, spec, exprs, function(e) show(function(path) return lookup(e, path) end) end)
  if not ok then show(function() return "<refused: " .. tostring(err):gsub("\n", " ") .. ">" end) end
end

`

// script returns Lua that prints what the tracer has at each recorded path.
func script(p program, recorded map[string][]record) string {
	var b strings.Builder
	b.WriteString(prelude)
	for _, f := range p.functions {
		var params, arguments, results []string
		for _, r := range recorded[f.name] {
			if r.value() == "retval" {
				results = append(results, r.path)
			} else {
				params, arguments = append(params, fmt.Sprintf("%q", r.value())), append(arguments, r.path)
			}
		}
		if arguments != nil {
			fmt.Fprintf(&b, "watch(%q, %q, {%s}, %q)\n", f.name, f.spec, strings.Join(slices.Compact(params), ", "), strings.Join(arguments, " "))
		}
		if results != nil {
			fmt.Fprintf(&b, "watch(%q, %q, {\"$retval\"}, %q)\n", f.name, f.spec+"%return", strings.Join(results, " "))
		}
	}
	return b.String()
}

type outcome int

// The outcomes, from the best to the worst.
const (
	right outcome = iota
	unread
	wrong
)

// verdict is what became of one argument or result.
type verdict struct {
	outcome outcome
	vector  bool
	detail  string
}

// judge returns a verdict for each argument and result that the program recorded.
func judge(p program, recorded, traced map[string][]record) []verdict {
	var all []verdict
	for _, f := range p.functions {
		texts := map[string][]string{}
		for _, r := range traced[f.name] {
			texts[r.path] = append(texts[r.path], r.text)
		}
		index := map[string]int{}
		for _, r := range recorded[f.name] {
			if _, seen := index[r.value()]; !seen {
				index[r.value()], all = len(all), append(all, verdict{vector: f.vector[r.value()]})
			}
			v, got := &all[index[r.value()]], texts[r.path]
			if o := compare(got, r.text); o > v.outcome {
				v.outcome, v.detail = o, fmt.Sprintf("%s %s is %q, want %s\n%s", f.name, r.path, got, r.text, f.declaration)
			}
		}
	}
	return all
}

// compare judges the texts that a scalar had, one for each event.
func compare(got []string, want string) outcome {
	switch {
	case len(got) == 1 && got[0] == want:
		return right
	case len(got) == 1 && strings.HasPrefix(got[0], "<"):
		return unread
	}
	return wrong
}

func TestJudge(t *testing.T) {
	p := program{functions: []function{{name: "f"}}}
	for traced, want := range map[string]outcome{
		"f a.x 1\nf a.y 2\n":                   right,
		"f a.x 1\nf a.y <unsupported: why>\n":  unread,
		"f a.x <unsupported: why>\nf a.y 3\n":  wrong,
		"f a.x 1\n":                            wrong,
		"f a.x 1\nf a.y 2\nf a.x 1\nf a.y 2\n": wrong,
	} {
		if got := judge(p, parseRecords("f a.x 1\nf a.y 2\n"), parseRecords(traced)); len(got) != 1 || got[0].outcome != want {
			t.Errorf("%q: %v, want one verdict of %d", traced, got, want)
		}
	}
}
