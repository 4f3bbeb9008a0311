package resolver

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/sdt"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/target/image"
)

// Completion lists the names that could finish the last word of a text.
type Completion struct {
	// Word is the end of the text.
	Word string
	// Names begin with Word, and are sorted. They may hold any bytes.
	Names []string
}

// add takes the names that begin with the word.
func (c *Completion) add(all ...string) {
	for _, name := range all {
		if name != "" && strings.HasPrefix(name, c.Word) {
			c.Names = append(c.Names, name)
		}
	}
}

// Completer finishes specs and expressions as they are typed. It has no errors: what cannot be read or parsed has no
// completions. It does not download a debug file, but uses one that its Resolver has.
type Completer struct {
	r *Resolver
	// points holds the names of the functions and source files in each image, as a spec spells them.
	points map[described][]string
}

// described is an image, and whether its debug information may be read.
type described struct {
	*image.Image
	local bool
}

// Completer returns a Completer that shares the Resolver's open files. One goroutine at a time may use it.
func (r *Resolver) Completer() *Completer { return &Completer{r, map[described][]string{}} }

// complete runs find on a word, and puts the names in order.
func (c *Completer) complete(word string, find func(*Completion)) (found Completion) {
	var err error
	defer c.r.lockAndCatchSIGBUS(&err)()
	all := Completion{Word: word}
	find(&all)
	slices.Sort(all.Names)
	all.Names = slices.Compact(all.Names)
	return all
}

// each visits the files that a TARGET means.
func (c *Completer) each(name string, programs Programs, visit func(t target, local bool)) {
	targets, _ := c.r.targets(name, programs)
	for _, t := range targets {
		visit(t, os.Getenv("DEBUGINFOD_URLS") == "" || slices.ContainsFunc(t.Image.Debug.Files(), dwarf.Present))
	}
}

// withTarget matches a TARGET and its colon.
var withTarget = regexp.MustCompile(`^((?:\\.|[^\\:;%])*):(?:[^:]|$)`)

// cutTarget splits an unfinished spec.
func cutTarget(text string) (target, point string, found bool) {
	if m := withTarget.FindStringSubmatch(text); m != nil {
		return spec.Name(m[1]).Text(), text[len(m[1])+1:], true
	}
	return "", text, false
}

// Spec completes a TARGET, with its colon, or else a function, a marker, a source file or %return.
func (c *Completer) Spec(text string, programs Programs) Completion {
	name, point, named := cutTarget(text)
	if i := strings.LastIndexAny(point, "%@"); i > 0 && point[i-1] != '\\' {
		return c.complete(point[i:], func(found *Completion) {
			if found.add("%return"); point[i] == '@' {
				c.each(name, programs, func(t target, local bool) { addFilesOf(found, t, local, point[:i]) })
			}
		})
	}
	return c.complete(point, func(found *Completion) {
		if c.addLivePoints(found, name) {
			return
		}
		c.each(name, programs, func(t target, local bool) {
			markers, _ := sdt.Read(t.Image.File)
			for _, m := range markers {
				found.add("%" + escape(m.Provider) + ":" + escape(m.Name))
			}
			if !strings.HasPrefix(point, "%") {
				addScoped(found, c.pointsIn(described{t.Image, local}))
			}
		})
		if !named {
			c.addTargets(found, programs)
		}
	})
}

// Type completes a TARGET, or the name of a type in it.
func (c *Completer) Type(text string, programs Programs) Completion {
	name, point, named := cutTarget(text)
	word := point[strings.LastIndexByte(point, ' ')+1:]
	return c.complete(word, func(found *Completion) {
		if c.addLiveTypes(found, name) {
			return
		}
		c.each(name, programs, func(t target, local bool) {
			if local && t.Image.DWARF() != nil {
				t.Image.DWARF().Types(func(name string) bool { found.add(strings.Clone(escape(name))); return false })
			} else if local {
				for _, name := range t.Image.StrippedGoTypes() {
					found.add(escape(name))
				}
			}
		})
		if !named && word == point {
			c.addTargets(found, programs)
		}
	})
}

// scopeEnd matches what separates a name from its scopes, or a file from its folders.
var scopeEnd = regexp.MustCompile(`::|[./]`)

// addScoped adds names. If none begins with the word, it tries them with scopes left off, as a spec may.
func addScoped(found *Completion, all []string) {
	if found.add(all...); len(found.Names) > 0 {
		return
	}
	for _, name := range all {
		if !strings.Contains(name, found.Word) {
			continue
		}
		for _, end := range scopeEnd.FindAllStringIndex(name, -1) {
			if rest := name[end[1]:]; !isExtension(rest) {
				found.add(rest)
			}
		}
	}
}

func isExtension(text string) bool {
	return slices.Contains([]string{"c", "h", "cc", "cpp", "hpp", "go", "rs", "s", "S"}, text)
}

func (c *Completer) pointsIn(img described) []string {
	if known, ok := c.points[img]; ok {
		return known
	}
	seen := map[string]bool{}
	symbols, _ := img.Debug.Symbols()
	if img.local {
		symbols = img.Symbols() // with those of Go's own table
	}
	for _, symbol := range symbols {
		if img.IsFunction(symbol) && !names.IsFragment(symbol.Name) {
			seen[names.Plain(names.Source(symbol.Name))] = true
		}
	}
	if img.local {
		if data := img.DWARF(); data != nil {
			origins := map[dwarf.DIE]bool{}
			for _, d := range data.Functions(func(name string) bool { return !seen[name] }) {
				if origin := d.Origin(); !origins[origin] {
					origins[origin], seen[names.Plain(image.SourceName(d))] = true, true
				}
			}
		}
		for _, name := range img.GoInlined() {
			seen[names.Plain(name)] = true
		}
		for _, file := range img.SourceFiles() {
			seen[path.Base(file)] = !strings.HasSuffix(file, ">") // as in <built-in>
		}
	}
	var list []string
	for name, real := range seen {
		if real {
			list = append(list, strings.Clone(escape(name)))
		}
	}
	c.points[img] = list
	return list
}

// addFilesOf adds the files that define a function, each after an @.
func addFilesOf(found *Completion, t target, local bool, function string) {
	if !local {
		return
	}
	copies, _ := t.Copies(spec.Spec{Name: spec.Name(function)})
	for _, c := range copies {
		if file := c.Scope.DeclFile(); file != "" {
			found.add("@" + escape(path.Base(file)))
		}
	}
}

// escape spells a name so that a spec takes it as one. A glob's characters need nothing, since an exact name wins.
var escape = strings.NewReplacer("::", "::", `\`, `\\`, ":", `\:`, ";", `\;`, "@", `\@`, "%", `\%`).Replace
