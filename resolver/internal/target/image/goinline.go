package image

import (
	"maps"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/pclntab"
)

// GoCall is an inlined call in a stripped Go program. Go's inline tree describes it, where another has a DIE.
type GoCall struct {
	*pclntab.Copy
	// Fn is the function that holds it, and Callees are the calls that are inlined directly into it.
	Fn      *Func
	Callees []*GoCall
}

// GoInlined returns the names of the functions that a stripped Go program has inlined, in no order.
func (img *Image) GoInlined() []string { return slices.Collect(maps.Keys(img.goInliners())) }

// IsInlinedInGo reports whether a stripped Go program also has inlined calls of the function.
func (fn *Func) IsInlinedInGo() bool { return fn.Image.goInliners()[fn.Symbol] != nil }

func (img *Image) goInliners() map[string][]addr.Link {
	if !img.IsStrippedGo() {
		return nil
	}
	return recordingError(img, recordingError(img, img.GoTable).Inliners)
}

// GoCalls returns the inlined calls of the functions whose names match. Like withGoFunctions, it leaves out the calls of
// wrappers, though not those that a wrapper makes.
func (img *Image) GoCalls(match func(name string) bool) []*GoCall {
	wanted, holders := map[string]bool{}, []addr.Link(nil)
	for name, entries := range img.goInliners() {
		if match(name) {
			wanted[name], holders = true, append(holders, entries...)
		}
	}
	slices.Sort(holders)
	var found []*GoCall
	for _, entry := range slices.Compact(holders) {
		for _, call := range img.goCallsIn(entry) {
			if wanted[call.Func] && !call.Wrapper {
				found = append(found, call)
			}
		}
	}
	return found
}

// goCallsIn returns the calls that are inlined into the function at an entry.
func (img *Image) goCallsIn(entry addr.Link) []*GoCall {
	f, found := img.goFuncAt(entry)
	if !found {
		return nil
	}
	fn := img.function(f.Range.Low, []addr.Range{f.Range}, dwarf.DIE{})
	var calls []*GoCall
	callOf := map[*pclntab.Copy]*GoCall{}
	for _, c := range recordingError(img, f.Copies) {
		if c.Caller != nil {
			callOf[c] = &GoCall{Copy: c, Fn: fn}
			calls = append(calls, callOf[c])
		}
	}
	for _, call := range calls {
		if caller := callOf[call.Caller]; caller != nil {
			caller.Callees = append(caller.Callees, call)
		}
	}
	return calls
}

// Code returns the ranges of the call, with those of all that is inlined into it.
func (c *GoCall) Code() []addr.Range {
	var ranges []addr.Range
	for work := []*GoCall{c}; len(work) > 0; work = work[1:] {
		ranges, work = append(ranges, work[0].Ranges...), append(work, work[0].Callees...)
	}
	return ranges
}

// Depth returns 1 for a call that the function itself makes, and one more for each inlined call around it.
func (c *GoCall) Depth() (depth int) {
	for caller := c.Caller; caller != nil; caller = caller.Caller {
		depth++
	}
	return depth
}

// File returns the source file of the callee.
func (c *GoCall) File() string { return c.Fn.RowAt(c.Ranges[0].Low).File }

// Alone returns the function under the callee's name, with no lines but the call's own.
func (c *GoCall) Alone() *Func { return c.Fn.confinedTo(c.Copy) }

// WithoutGoCalls returns a function of a stripped Go program without the lines of the calls that are inlined into it.
// It returns any other function as it is.
func (fn *Func) WithoutGoCalls() *Func {
	if f, found := fn.GoRecord(); found && fn.Image.IsStrippedGo() {
		if copies := recordingError(fn.Image, f.Copies); len(copies) > 1 {
			return fn.confinedTo(copies[0])
		}
	}
	return fn
}

func (fn *Func) confinedTo(c *pclntab.Copy) *Func {
	part := *fn
	if c.Caller != nil || fn.Symbol == "" {
		part.Symbol = c.Func
	}
	part.Rows = sync.OnceValue(func() []dwarf.Row { return fn.rowsOnlyIn(c.Ranges) })
	return &part
}

// IsInGoCall reports whether an instruction of a stripped Go program belongs to an inlined call.
func (fn *Func) IsInGoCall(at addr.Link) bool {
	f, found := fn.GoRecord()
	if !found || !fn.Image.IsStrippedGo() {
		return false
	}
	calls, _ := f.CallsAt(at) // with damage, it may
	return len(calls) != 1
}
