package resolver

import (
	"regexp"
	"strings"

	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/types"
)

// maxCompletedSites bounds the sites whose names are gathered for one completion.
const maxCompletedSites = 32

var (
	lastWord = regexp.MustCompile(`[$%]?\w*$`)
	readAs   = regexp.MustCompile(`[^:\[]:$`)
)

// Expr completes a variable, a member, a $ name, a register or the type after a colon, at the sites of q.Spec. Globals
// come only where no local fits.
func (c *Completer) Expr(text string, q Query) Completion {
	word := lastWord.FindString(text)
	before := strings.TrimSuffix(text, word)
	owner, isMember := strings.CutSuffix(before, "->")
	if !isMember {
		owner, isMember = strings.CutSuffix(before, ".")
	}
	return c.complete(word, func(found *Completion) {
		if readAs.MatchString(before) {
			found.add(strings.Fields("raw string sym text s8 s16 s32 s64 u8 u16 u32 u64 x8 x16 x32 x64 f32 f64")...)
			return
		}
		if s, anchors, isLive := c.liveAnchors(q); isLive {
			for _, p := range anchors {
				addLiveNames(found, p, s.Kind == spec.Return, isMember, operandAtEnd(owner))
			}
			return
		}
		s, anchors := c.anchors(q)
		for _, p := range anchors {
			scope := returned{scope.New(p.Position), s.Kind == spec.Return}
			switch {
			case p.Future != nil && !strings.HasPrefix(word, "%"):
				addAsync(found, p, isMember, owner)
			case isMember:
				addMembers(found, capture.Evaluator{CPU: scope.CPU(), Scope: scope}, operandAtEnd(owner))
			case strings.HasPrefix(word, "%"):
				for _, register := range scope.CPU().Registers {
					found.add("%" + register.Name)
				}
			default:
				addVariables(found, scope)
			}
		}
		if len(found.Names) == 0 && !isMember && word != "" && anchors != nil && anchors[0].Fn.Image.DWARF() != nil {
			anchors[0].Fn.Image.DWARF().Variables(func(name string) bool {
				if strings.HasPrefix(name, word) {
					found.add(strings.Clone(name))
				}
				return false
			})
		}
	})
}

// Field completes the name of a value that the events of q would hold.
func (c *Completer) Field(word string, q Query) Completion {
	return c.complete(word, func(found *Completion) {
		request, err := newRequest(q)
		if err != nil {
			return
		}
		var site planner.Site
		if s, live, isLive := c.liveAnchors(q); len(live) > 0 {
			request.KernelStacks = c.r.kernelStacks(s.Target)
			site, _ = (&collector{spec: s, request: request}).buildLive(live[0], false)
		} else if s, anchors := c.anchors(q); !isLive && anchors != nil {
			site, _ = (&collector{spec: s, request: request}).build(anchors[0])
		}
		for _, point := range site.Points {
			for _, field := range point.Fields {
				found.add(field.Name)
			}
		}
	})
}

// anchors returns the first few anchors of a query.
func (c *Completer) anchors(q Query) (s spec.Spec, anchors []sites.Anchor) {
	s, err := spec.Parse(q.Spec)
	if err != nil {
		return s, nil
	}
	c.each(s.Target, q.Programs, func(t target, local bool) {
		switch {
		case !local:
		case s.Kind == spec.Entry || s.Kind == spec.Return:
			if async := t.AsyncEntries(s); len(async) > 0 {
				anchors = append(anchors, async[:min(len(async), maxCompletedSites)]...)
				return
			}
			// Names need no instruction, and choosing one for each of many copies takes long.
			copies, _ := t.Copies(s)
			for _, c := range copies[:min(len(copies), maxCompletedSites)] {
				entry := sites.Entry(c.Fn, c.Name)
				entry.Scope, entry.GoCall = c.Scope, c.GoCall
				anchors = append(anchors, entry)
			}
		default:
			found, _ := t.Find(s)
			anchors = append(anchors, found[:min(len(found), maxCompletedSites)]...)
		}
	})
	return s, anchors
}

// returned is a frame that, at a return, also knows the type of $retval.
type returned struct {
	*scope.Frame
	atReturn bool
}

func (r returned) Special(name string) (capture.Operand, error) {
	if name != "retval" || !r.atReturn || !r.Fn.DIE.Valid() {
		return r.Frame.Special(name)
	}
	if !r.Fn.IsGo() {
		return capture.Operand{Type: r.Fn.Image.Types().Of(r.Fn.DIE)}, nil
	}
	results := r.GoResults()
	if len(results) == 1 {
		return results[0], nil
	}
	return capture.Tuple(results), nil
}

// addAsync adds the names at the return of an async fn, or the members of owner there.
func addAsync(found *Completion, entry sites.Anchor, isMember bool, owner string) {
	scope, arguments := planner.AsyncScope(entry)
	if isMember {
		addMembers(found, capture.Evaluator{CPU: entry.Fn.Image.CPU, Scope: scope}, operandAtEnd(owner))
		return
	}
	for _, n := range arguments {
		found.add(n.Field)
	}
	if found.Word != "" || len(arguments) == 0 {
		found.add("$params", "$stack", "$retval", "$polls", "$exit(")
	}
}

func addVariables(found *Completion, scope returned) {
	for _, v := range scope.Vars() {
		found.add(v.Field)
	}
	if found.Word == "" && len(found.Names) > 0 {
		return
	}
	found.add("$params", "$vars", "$stack", "$len(", "$type(", "$walk(")
	for _, name := range []string{"frame", "goid", "arg1", "arg2", "arg3", "arg4", "arg5", "arg6"} {
		if _, err := scope.Special(name); err == nil && (name != "goid" || scope.Fn.IsGo()) {
			found.add("$" + name)
		}
	}
	if scope.atReturn {
		found.add("$retval", "$exit(")
	}
}

// addMembers adds the members of an expression, or of what it points to.
func addMembers(found *Completion, ev capture.Evaluator, text string) {
	it, err := syntax.Parse(text)
	for depth := 0; err == nil && depth < types.MaxNesting; depth++ {
		var x capture.Operand
		if x, err = ev.Item(it); err != nil || x.Type.Kind == types.Array {
			return
		}
		for _, m := range x.Type.Fields() {
			if !m.Artificial {
				found.add(m.Name)
			}
		}
		for _, variant := range x.Type.Layout().Variants {
			found.add(variant.Name)
		}
		it.X = syntax.Deref{X: it.X}
	}
}

// operandAtEnd returns the longest end of an expression to which a "." or a "->" would apply.
func operandAtEnd(text string) string {
	depth := 0
	for i := len(text) - 1; i >= 0; i-- {
		switch c := text[i]; {
		case c == ')' || c == ']':
			depth++
		case depth > 0 && (c == '(' || c == '['):
			depth--
		case strings.HasSuffix(text[:i+1], "->"), strings.HasSuffix(text[:i+1], "::"):
			i--
		case depth == 0 && strings.IndexByte("([=*&+-: ", c) >= 0:
			return text[i+1:]
		}
	}
	return text
}
