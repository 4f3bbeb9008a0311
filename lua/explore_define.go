package lua

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/internal/value"
	"probescript/resolver"
	"probescript/tracefs"
)

func runDefine(r *resolver.Resolver, q resolver.Query) (listing, error) {
	if strings.HasPrefix(q.Spec, "tracepoint:") {
		return listing{}, errors.New("there is nothing to define: the kernel has its tracepoints already, under events/ in tracefs")
	}
	sites, warnings, err := r.Standalone(q)
	if err != nil {
		return listing{}, err
	}
	a, uses := listing{warnings: warnings}, map[string]int{}
	var sentences []string
	events := map[string][]string{} // by the sentence that concerns them
	for _, one := range sites {
		d, event, err := define(one, q.Spec, uses)
		if err != nil {
			return listing{}, err
		}
		lacks := value.Value{Kind: value.KindList}
		for _, sentence := range omissions(private.Of(&one.Site).Points, d) {
			if events[sentence] == nil {
				sentences = append(sentences, sentence)
			}
			events[sentence], lacks.Items = append(events[sentence], event), append(lacks.Items, text(sentence))
		}
		a.sites = append(a.sites, &site{Site: one.Site, spec: q.Spec})
		a.add("definition", member("event", text(event)), member("text", text(d.Line)), member("warnings", lacks))
	}
	for _, sentence := range sentences {
		subject := events[sentence][0]
		if others := len(events[sentence]) - 1; others > 0 {
			subject += " and " + plural(uint64(others), "other")
		}
		a.warnings = append(a.warnings, subject+": "+sentence)
	}
	return a, nil
}

var lineOfSpec = regexp.MustCompile(`:(\d+)$`)

// define returns the tracefs definition of a site under an event name, such as "probe_tst/f_1" or "probe/vfs_read_L11", that is not yet in uses.
func define(one resolver.Standalone, spec string, uses map[string]int) (d tracefs.Definition, event string, err error) {
	const stem = 55 // leaves room for a number within the kernel's 63 bytes
	program, _, _ := strings.Cut(filepath.Base(one.Target), ".")
	group, name := "probe_"+program, one.Func
	if one.Marker != "" {
		group, name, _ = strings.Cut("sdt_"+one.Marker[1:], ":")
	} else if one.Return {
		name += "__return"
	}
	point := private.Of(&one.Site).Points[0]
	if code := point.UserCode(); code == nil {
		group, point.AtReturn = "probe", one.Return
		if line := lineOfSpec.FindStringSubmatch(spec); line != nil {
			name += "_L" + line[1]
		}
	} else {
		absolute := *code
		if absolute.File.Path, err = filepath.Abs(code.File.Path); err != nil {
			return d, "", err
		}
		if strings.HasPrefix(absolute.File.Path, "/proc/") { // a descriptor of ours, which will be gone
			return d, "", fmt.Errorf("the file that the process knows as %s has no such path here; give a path to it as the TARGET", one.Target)
		}
		point.Source = &absolute
	}
	private.Of(&one.Site).Points = []plan.Point{point}
	defineAs := func(name string) {
		d, err = tracefs.Define(group, name, &one.Site)
		_, event, _ = strings.Cut(d.Line, ":")
		event, _, _ = strings.Cut(event, " ")
	}
	defineAs(name)
	for first := event; err == nil && uses[event] > 0; uses[first]++ {
		_, legal, _ := strings.Cut(first, "/")
		defineAs(fmt.Sprintf("%.*s_%d", stem, legal, uses[first]))
	}
	if err != nil {
		return d, "", err
	}
	uses[event] = 1
	if one.Return {
		d.Line = asReturn(d.Line, point)
	}
	return d, event, nil
}

// asReturn makes a return probe of a definition. The result's register keeps its own name where $retval would make
// an argument too long.
func asReturn(line string, point plan.Point) string {
	const maxArg = 63
	register := point.CPU.RegName(point.CPU.Results[0])
	rename := strings.NewReplacer("="+register+":", "=$retval:", "("+register+")", "($retval)")
	words := strings.Split("r"+line[1:], " ")
	for i := 2; i < len(words); i++ {
		if renamed := rename.Replace(words[i]); len(renamed) <= maxArg {
			words[i] = renamed
		}
	}
	return strings.Join(words, " ")
}

// omissions says what a definition leaves out of the site that has these points.
func omissions(points []plan.Point, d tracefs.Definition) (sentences []string) {
	code := points[0].UserCode()
	if code != nil && code.Thumb {
		sentences = append(sentences, "do not add it: the code is Thumb, where a uprobe crashes the program or never fires; "+
			"trace it with --backend ptrace, or build it with -marm")
	}
	for _, omitted := range d.Omitted {
		sentences = append(sentences, fmt.Sprintf("%s is left out: %s", omitted.Name, omitted.Reason))
	}
	if points[0].Plan.Guard != nil {
		sentences = append(sentences, "its guard is left out, so it also fires on passes that are no event, "+
			"such as a loop's jump back, or a call of what an IFUNC did not choose")
	}
	if silent := points[1:]; len(silent) > 0 {
		var offsets []string
		for _, point := range silent {
			if other := point.UserCode(); other != nil {
				offsets = append(offsets, fmt.Sprintf("%#x", uint64(other.Offset)))
			} else {
				offsets = append(offsets, point.Source.String())
			}
		}
		sentences = append(sentences, "the silent probes that work with it are left out: "+strings.Join(offsets, ", "))
	}
	if code != nil && code.Semaphore.Ambiguous {
		sentences = append(sentences, "its semaphore is left out, since the kernel would raise another word; the marker may never fire")
	}
	return sentences
}
