package resolver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"probescript/internal/private"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/target/locate"
)

// The limits of a query.
const (
	defaultString, defaultItems = 1024, 64
	maxExprs                    = 256
	maxItems                    = 4096
	maxSites                    = 50000
)

func tooManySites(n int) error {
	return fmt.Errorf("the spec has %d sites; the limit is %d", n, maxSites)
}

// Resolve returns the sites of q. There is at least one, or an error that names the cause and the next step.
func (r *Resolver) Resolve(q Query) (result Result, err error) {
	defer r.lockAndCatchSIGBUS(&err)()
	s, err := spec.Parse(q.Spec)
	if err != nil {
		return Result{}, err
	}
	all, err := r.newCollector(s, q)
	if err != nil {
		return Result{}, err
	}
	if t := r.liveTarget(s.Target, all.tracing); t != nil {
		return all.addLive(t, false)
	}
	if q.namesAll() {
		return r.addAllFiles(all, q, all.addAnyLandings)
	}
	targets, err := r.targetsOf(s.Target, q)
	if err != nil {
		return Result{}, err
	}
	if s.Kind == spec.Return {
		all.traced = q.Programs
		for _, exe := range q.Programs.Executables {
			if img, err := r.open(locate.File(exe)); err == nil && img.CPU == targets[0].Image.CPU {
				all.programs = append(all.programs, img)
			}
		}
	}
	var failure error
	for _, t := range targets {
		// Of several files of one name, any may lack the function.
		t.Interrupted = q.Interrupted
		if failure = cmp.Or(all.addTarget(t), failure); errors.Is(failure, ErrInterrupted) {
			return Result{}, failure
		}
	}
	if len(all.Sites) == 0 || failure != nil && len(targets) == 1 {
		return Result{}, cmp.Or(append([]error{failure}, all.refusals...)...)
	}
	return all.finish()
}

func newRequest(q Query) (planner.Request, error) {
	request := planner.Request{Limits: capture.Limits{MaxString: cmp.Or(q.MaxString, defaultString), MaxItems: cmp.Or(q.MaxItems, defaultItems)}}
	request.Uretprobe, request.Offline, request.Reads = q.Uretprobe, q.Offline, q.Reads
	exprs := q.Exprs
	switch {
	case q.MaxString < 0 || q.MaxString > capture.MaxBytes:
		return request, fmt.Errorf("max_string is %d; it must lie between 1 and %d", q.MaxString, capture.MaxBytes)
	case q.MaxItems < 0 || q.MaxItems > maxItems:
		return request, fmt.Errorf("max_items is %d; it must lie between 1 and %d", q.MaxItems, maxItems)
	case len(exprs) > maxExprs:
		return request, fmt.Errorf("there are %d expressions; the limit is %d", len(exprs), maxExprs)
	case exprs == nil:
		exprs = []string{"$params"}
	}
	for _, text := range exprs {
		it, err := syntax.Parse(text)
		if err != nil {
			return request, err
		}
		twin := slices.IndexFunc(request.Items, func(other syntax.Item) bool {
			return other.Name() == it.Name() && !planner.IsList(other) && !planner.IsList(it)
		})
		switch {
		case it.Name() == "":
			return request, fmt.Errorf(`%q has no name; give it one, as in "n=%[1]s"`, text)
		case planner.IsList(it) && (it.Alias != "" || it.As != ""):
			return request, fmt.Errorf("%q stands for several values, so it takes no name and no type", text)
		case twin >= 0:
			return request, fmt.Errorf(`%q and %q would both be e.%s; name one, as in "%[3]s2=%s"`,
				request.Items[twin].Text, text, it.Name(), strings.TrimSpace(text[strings.Index(text, "=")+1:]))
		}
		request.Items = append(request.Items, it)
	}
	return request, nil
}

// collector accumulates the sites of a query, with its warnings and refusals.
type collector struct {
	Result
	spec    spec.Spec
	request planner.Request
	tracing bool
	// programs are the traced executables.
	programs []*image.Image
	// traced also names their libraries, and mayUnwind caches the answer of librariesMayUnwind.
	traced    Programs
	mayUnwind *bool
	// unknown holds, for each expression, the errors of the sites at which its names do not exist.
	unknown  [][]error
	refusals []error
	// missed are the functions with calls that give no event.
	missed []missed
	raw    []string
}

// newCollector returns the collector for a query with this spec.
func (r *Resolver) newCollector(s spec.Spec, q Query) (*collector, error) {
	request, err := newRequest(q)
	if err != nil {
		return nil, err
	}
	request.KernelStacks, request.Files = r.kernelStacks(s.Target), &r.mu
	return &collector{spec: s, request: request, tracing: !q.Offline, unknown: make([][]error, len(request.Items))}, nil
}

func (g *collector) warn(warning string) {
	if !slices.Contains(g.Warnings, warning) {
		g.Warnings = append(g.Warnings, warning)
	}
}

func (g *collector) addTarget(t target) error {
	g.prepare(t.Image)
	anchors, err := t.Find(g.spec)
	if err != nil {
		return err
	}
	if len(anchors) > maxSites {
		return tooManySites(len(anchors))
	}
	for _, warning := range t.Warnings {
		g.warn(warning)
	}
	for _, unseen := range t.Unseen {
		g.miss(t.name, unseen)
	}
	if g.spec.Kind == spec.Return {
		hasNoReturn := func(p sites.Anchor) bool { return p.IsInlined() && !planner.IsDevirtualized(p, g.request) }
		if anchors, err = g.withoutInlined(t, anchors, hasNoReturn); err != nil {
			return err
		}
	}
	for _, p := range anchors {
		if err := t.Err(); err != nil {
			return err
		}
		site, err := g.build(p)
		if refusal := (planner.Refusal{}); errors.As(err, &refusal) {
			g.refuse(t.name, p.Func, sites.Line{File: p.File, Number: p.Line}, fmt.Errorf("%s: %w", p.Func, err))
			continue
		} else if err != nil {
			return cmp.Or(t.Image.Err(), err)
		}
		g.addSite(t, site)
	}
	return t.Image.Err()
}

func (g *collector) build(p sites.Anchor) (planner.Site, error) {
	if k := p.Fn.Image.Kernel; k != nil && g.tracing && k.IsFreed(p.At) {
		return planner.Site{}, planner.Refuse("it is __init code, which the kernel has freed")
	}
	if g.spec.Kind == spec.Return {
		site, err := planner.BuildReturn(p, g.request, g.programs)
		if err == nil {
			site.ReturnProbe = g.safeReturnProbe(planner.ByKernel(p, site, g.request, g.programs), site)
			site.Fallback = planner.WithoutKernel(p, g.request, g.programs)
		}
		return site, err
	}
	return planner.Build(p, g.request)
}

// withoutInlined leaves out the entries of the inlined calls that have no return.
func (g *collector) withoutInlined(t target, anchors []sites.Anchor, hasNoReturn func(sites.Anchor) bool) ([]sites.Anchor, error) {
	var inlined []sites.Unseen
	var all []string
	callers := map[string][]string{}
	for _, p := range anchors {
		if !hasNoReturn(p) {
			continue
		}
		if callers[p.Func] == nil {
			inlined = append(inlined, sites.Unseen{Func: p.Func, Declared: sites.Line{File: p.File, Number: p.Line}})
		}
		caller := p.Fn.Name(p.Fn.DIE)
		if p.GoCall != nil { // the function may be a wrapper, which has no symbol
			caller = p.GoCall.Caller.Func
		}
		callers[p.Func], all = append(callers[p.Func], caller), append(all, caller)
	}
	list := func(names []string) string { return suggest.List(slices.Compact(slices.Sorted(slices.Values(names)))) }
	if len(all) == len(anchors) {
		return nil, fmt.Errorf("%s is only inlined (into %s), so it has no return; probe its last line", g.spec.Name.Text(), list(all))
	}
	for _, u := range inlined {
		u.Caveat = sites.Caveatf(noReturn, "the calls of %s that are inlined into %s have no return, so they give no event", u.Func, list(callers[u.Func]))
		g.miss(t.name, u)
	}
	return slices.DeleteFunc(anchors, hasNoReturn), nil
}

func (g *collector) addSite(t target, built planner.Site) {
	first := built.Points[0]
	site := Site{
		Target: t.name, Func: built.Func, File: built.File, Line: built.Line, Address: first.Address,
		Inlined: built.IsInlined(), Returns: g.spec.Kind == spec.Return, Timed: built.Timed, Why: built.Why,
	}
	site.Offset, _ = t.Image.FileOffset(first.Address)
	if code := first.UserCode(); code != nil { // which may lie in the file that a tail call leads to
		site.Offset = code.Offset
	}
	if symbol, ok := t.Image.SymbolAt(first.Address); ok {
		site.Symbol, site.InSymbol = symbol.Name, first.Address.From(symbol.Addr)
	}
	if skipped := len(built.Start.Skip); skipped > 0 {
		site.Why += fmt.Sprintf("; silent probes on the %d other paths to it keep them from counting", skipped)
	}
	g.add(site, built)
	if !built.Scope.Valid() && built.Marker == nil && slices.ContainsFunc(g.request.Items, planner.IsList) {
		g.warn(fmt.Sprintf(`%s, so its variables are not known; capture "$arg1" and the like%s`, t.Image.Lacks(nil), t.Image.LookedFor(built.Fn)))
	}
}

// add completes a site with its plans, variables and caveats, and records its warnings.
func (g *collector) add(site Site, built planner.Site) {
	*private.Of(&site) = built.Site
	for _, v := range built.Vars {
		site.Vars = append(site.Vars, Var{Name: v.Name, Type: v.Type, Place: v.Location, Readable: v.Readable})
	}
	for _, d := range built.Caveats {
		site.addCaveat(d)
	}
	for i, err := range built.Unknown {
		g.unknown[i] = append(g.unknown[i], err)
	}
	for _, warning := range built.Warnings {
		g.warn(warning)
	}
	g.raw, g.Sites = append(g.raw, built.Raw...), append(g.Sites, site)
}

func (g *collector) finish() (Result, error) {
	for i, errs := range g.unknown {
		if len(errs) == len(g.Sites) {
			return Result{}, errs[0]
		} else if len(errs) > 0 {
			g.warn(fmt.Sprintf("%q is nil at %d of %d sites: %v", g.request.Items[i].Text, len(errs), len(g.Sites), errs[0]))
		}
	}
	if len(g.raw) > 0 {
		g.warn(fmt.Sprintf(`no debug information gives %s a type, so it is a raw word; give it one, as in "%[1]s:s32"`, g.raw[0]))
	}
	if n := len(g.refusals); n > 0 {
		g.warn(fmt.Sprintf("%d of %d sites are left out, so their events will be missing; the first is %v", n, n+len(g.Sites), g.refusals[0]))
	}
	g.assignMissedBounds()
	return g.Result, nil
}
