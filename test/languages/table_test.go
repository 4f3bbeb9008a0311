package languages

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// probe is one block of a table.
type probe struct {
	line          int
	spec, options string
	exprs         []string
	// wants hold, for each expression, a part for each hit.
	wants []value
}

var (
	condition = regexp.MustCompile(` if ((?:!?\w+ ?)+)$`)
	heading   = regexp.MustCompile(`^//> (.*?)(?: (\{.*\}))?$`)
	row       = regexp.MustCompile(`^//  (\S.*?) => (.*)$`)
)

// applies cuts the condition off a line, and reports whether a build with these tags meets it.
func applies(line string, tags []string) (string, bool) {
	m := condition.FindStringSubmatch(line)
	if m == nil {
		return line, true
	}
	return strings.TrimSuffix(line, m[0]), !slices.ContainsFunc(strings.Fields(m[1]), func(term string) bool {
		tag, negated := strings.CutPrefix(term, "!")
		return slices.Contains(tags, tag) == negated
	})
}

// table returns the probes in a program's comments.
func table(file, source string, tags []string) []*probe {
	var all []*probe
	current := &probe{}
	lines := strings.Split(source, "\n")
	for i, line := range lines {
		line, wanted := applies(strings.TrimSpace(line), tags)
		if m := heading.FindStringSubmatch(line); m != nil {
			code := i + slices.IndexFunc(lines[i:], func(l string) bool { return !strings.HasPrefix(strings.TrimSpace(l), "//") })
			current = &probe{line: i + 1, spec: strings.Replace(m[1], "HERE", fmt.Sprint(file, ":", code+1), 1), options: cmp.Or(m[2], "{}")}
			if wanted {
				all = append(all, current)
			}
		} else if m := row.FindStringSubmatch(line); m != nil && wanted {
			want, _ := parse(m[2])
			current.exprs, current.wants = append(current.exprs, m[1]), append(current.wants, want)
		}
	}
	return all
}

// script prints each event after the line of its probe, and goes on past a probe that is refused.
func script(probes []*probe) string {
	var lua strings.Builder
	lua.WriteString(`local function try(line, spec, exprs, options)
		local ok, err = pcall(probe, "./t:" .. spec, exprs, function(e) print(line, e) end, options)
		if not ok then print(line, "refused: " .. err) end
	end
	`)
	for _, p := range probes {
		fmt.Fprintf(&lua, "try(%d, %q, {", p.line, p.spec)
		for i, expr := range p.exprs {
			fmt.Fprintf(&lua, "%q, ", fmt.Sprintf("v%d=%s", i, expr))
		}
		fmt.Fprintf(&lua, "}, %s)\n", p.options)
	}
	return lua.String()
}

// check judges what script printed of the probe, and counts the values that were read whole.
func (p *probe) check(t *testing.T, file, output string, j judge) (whole int) {
	var hits []value
	for line := range strings.Lines(output) {
		if event, ok := strings.CutPrefix(line, fmt.Sprint(p.line, "\t")); ok {
			if strings.HasPrefix(event, "refused") {
				t.Errorf("%s:%d: %s: %s", file, p.line, p.spec, event)
				return 0
			}
			hit, _ := parse(event[strings.Index(event, " v")+1:])
			hits = append(hits, hit)
		}
	}
	if len(hits) != len(p.wants[0].parts) {
		t.Errorf("%s:%d: %s: %d events, want %d", file, p.line, p.spec, len(hits), len(p.wants[0].parts))
		return 0
	}
	for n, hit := range hits {
		for i, expr := range p.exprs {
			at := slices.IndexFunc(hit.parts, func(v value) bool { return v.name == fmt.Sprint("v", i) })
			if at < 0 {
				t.Fatalf("%s:%d: %s: the event lacks %s", file, p.line, p.spec, expr)
			}
			before := len(j.unread)
			if j.compare(expr, "", hit.parts[at], p.wants[i].parts[n]); len(j.unread) == before {
				whole++
			}
		}
	}
	if j.wrong != nil {
		t.Errorf("%s:%d: %s: %s", file, p.line, p.spec, strings.Join(j.wrong, "; "))
	}
	if j.unread != nil {
		t.Logf("not read: %s: %s", p.spec, strings.Join(j.unread, "; "))
	}
	return whole
}
