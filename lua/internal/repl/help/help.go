// Package help looks topics up in the manual, and lays them out for a terminal.
//
// A topic is a heading or its anchor, the name of a page, or a name in code in the first cell of a row of a reference
// page. The entry of a name is its rows, what their sections say of it, and any section whose first paragraph begins
// with it. The entry of a heading includes its subsections.
package help

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/manual"
)

var (
	// named matches the name in code such as probe(spec), p:detach(), "$stack", f%return or --json.
	named = regexp.MustCompile(`^(?:\w+(%return)$|"?(\$[a-z]+)\w*(?:$|["(\[])|([A-Za-z_][\w.:]*\w|-+[\w-]+)(?:$|[( ]))`)
	// opening matches code within the first few words.
	opening = regexp.MustCompile("^(?:\\w+ )?`[^`]+`")
)

// names returns the topics that the code in some text is about. A method also goes by its own name.
func names(text string) (found []string) {
	for _, span := range manual.Spans(text) {
		if m := named.FindStringSubmatch(span); m != nil {
			name := m[1] + m[2] + m[3]
			if found = append(found, name); strings.Contains(span, ":") && strings.HasPrefix(span, name+"(") {
				found = append(found, name[strings.LastIndex(name, ":")+1:])
			}
		} else if span == "%return" {
			found = append(found, span)
		}
	}
	return found
}

// Topics returns all the topics, sorted.
func Topics() []string {
	all := map[string]bool{}
	for _, s := range manual.Sections() {
		all[s.Page], all[s.Heading] = true, true
		for _, b := range s.Blocks {
			for _, row := range b.Rows {
				for _, name := range names(row[0]) {
					all[name] = all[name] || slices.Contains(manual.Reference, s.Page)
				}
			}
		}
	}
	maps.DeleteFunc(all, func(_ string, is bool) bool { return !is })
	return slices.Sorted(maps.Keys(all))
}

// Entry returns the text on a topic for a terminal of some width, without a last newline. It is empty if there is none.
func Entry(topic string, width int) string {
	topic = strings.TrimSuffix(strings.TrimSpace(topic), "()")
	if strings.HasPrefix(topic, "$arg") {
		topic = "$arg"
	}
	found := about(topic)
	if len(found) == 0 {
		found = slices.DeleteFunc(slices.Clone(manual.Sections()), func(s manual.Section) bool { return !strings.EqualFold(s.Page, topic) })
	}
	if len(found) == 0 {
		found = under(topic)
	}
	var parts []string
	for _, s := range found {
		parts = append(parts, fmt.Sprintf("%s (docs/%s.md)", s.Heading, s.Page))
		for _, b := range s.Blocks {
			parts = append(parts, layOut(b, width))
		}
	}
	return strings.Join(parts, "\n\n")
}

// under returns the sections that have a heading or an anchor, each followed by its subsections.
func under(topic string) (found []manual.Section) {
	level := 0 // of the section that matched, or 0 outside one
	for _, s := range manual.Sections() {
		if s.Level <= level {
			level = 0
		}
		if level == 0 && (strings.EqualFold(s.Heading, topic) || strings.EqualFold(manual.Anchor(s.Heading), topic)) {
			level = s.Level
		}
		if level > 0 {
			found = append(found, s)
		}
	}
	return found
}

// firstParagraph returns the text of a section's first block that is not an example.
func firstParagraph(s manual.Section) string {
	for _, b := range s.Blocks {
		if !b.Code {
			return b.Text
		}
	}
	return ""
}

// about returns the sections of the reference pages, cut down to what they say of a name, or of the members of
// a library.
func about(name string) (found []manual.Section) {
	isIt := func(other string) bool { return other == name || strings.HasPrefix(other, name+".") }
	mentions := func(text string) bool { return slices.ContainsFunc(names(text), isIt) }
	for _, page := range manual.Reference {
		for _, s := range manual.Sections() {
			if s.Page != page {
				continue
			}
			if mentions(opening.FindString(firstParagraph(s))) {
				found = append(found, s)
				continue
			}
			var kept []manual.Block
			defined, told := false, false
			for _, b := range s.Blocks {
				b.Rows = slices.DeleteFunc(slices.Clone(b.Rows), func(row []string) bool { return !mentions(row[0]) })
				example := b.Code && (told || strings.Contains(b.Text, name+"("))
				if told = !b.Code && mentions(b.Text); told || example || len(b.Rows) > 0 {
					kept, defined = append(kept, b), defined || len(b.Rows) > 0
				}
			}
			if s.Blocks = kept; defined {
				found = append(found, s)
			}
		}
	}
	return found
}

// Hint ends a sentence about a topic that does not exist, with the nearest that do.
func Hint(topic string) string {
	const most, least = 3, 0.4
	near := slices.DeleteFunc(Topics(), func(other string) bool { return likeness(topic, other) < least })
	if len(near) == 0 {
		return `; help() gives a tour, and Tab after help(" lists the topics`
	}
	slices.SortStableFunc(near, func(a, b string) int { return cmp.Compare(likeness(topic, b), likeness(topic, a)) })
	near = near[:min(most, len(near))]
	for i := range near {
		near[i] = strconv.Quote(near[i])
	}
	return "; did you mean " + strings.Join(near, " or ") + "?"
}

// likeness is the share of their pairs of neighbouring letters, in either order, that two words have in common.
func likeness(a, b string) float64 {
	pairs := func(word string) map[[2]byte]bool {
		set := map[[2]byte]bool{}
		word = "^" + strings.ToLower(word) + "\n"
		for i := range len(word) - 1 {
			set[[2]byte{min(word[i], word[i+1]), max(word[i], word[i+1])}] = true
		}
		return set
	}
	x, y, shared := pairs(a), pairs(b), 0
	for pair := range x {
		if y[pair] {
			shared++
		}
	}
	return 2 * float64(shared) / float64(len(x)+len(y))
}
