package image

import (
	godwarf "debug/dwarf"
	"slices"
	"strings"
	"sync"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
)

// Func is a function as machine code: what is called, with all that was inlined into it.
type Func struct {
	Image  *Image
	Entry  addr.Link
	Ranges []addr.Range
	// DIE is not Valid, and Symbol is empty, where the file has none for it.
	DIE    dwarf.DIE
	Symbol string

	// Graph decodes its instructions.
	Graph func() (*disasm.Graph, error)
	// Rows returns the rows of the line table that lie in it, by address. The slice is shared.
	Rows func() []dwarf.Row
	// Inlined returns the calls that were inlined into it, outer ones first.
	Inlined func() []dwarf.DIE
	// HasMarkers reports whether is_stmt marks where statements begin, as it does in what gcc optimizes, even for
	// those that left no code. Other compilers set it wherever the line changes.
	HasMarkers func() bool
	// IsOptimized reports whether the compiler may have moved the function's code and values about.
	IsOptimized func() bool

	// described is where the debug information begins, if that is past Entry.
	described addr.Link
	copies    map[dwarf.DIE][]dwarf.DIE
	scopes    []dwarf.DIE
}

// FuncAt returns the function that has code at an address, or nil if nothing in the file says.
func (img *Image) FuncAt(at addr.Link) *Func {
	if data := img.DWARF(); data != nil {
		if fn := img.FuncOf(data.FunctionAt(at)); fn != nil {
			return fn
		}
		if fn := img.FuncOf(data.FunctionAt(img.pastPatchArea(at))); fn != nil && fn.Contains(at) {
			return fn
		}
	}
	ranges := img.bounds(at)
	if ranges == nil {
		return nil
	}
	return img.function(ranges[0].Low, ranges, dwarf.DIE{})
}

// FuncOf returns the function that holds a subprogram, a block or an inlined call, or nil if that has no code.
func (img *Image) FuncOf(d dwarf.DIE) *Func {
	for d.Valid() && d.Tag() != godwarf.TagSubprogram {
		d = d.Parent()
	}
	entry, ok := d.EntryPC()
	if !ok {
		return nil
	}
	if entry = img.Untagged(entry); !img.Executable(entry) {
		return nil
	}
	ranges := d.Ranges()
	for i, r := range ranges {
		ranges[i] = addr.Range{Low: img.Untagged(r.Low), High: img.Untagged(r.High)}
	}
	start := img.beforePatchArea(entry)
	for i := range ranges {
		if ranges[i].Low == entry {
			ranges[i].Low = start
		}
	}
	fn := img.function(start, ranges, d)
	if start != entry {
		fn.described = entry
	}
	return fn
}

func (img *Image) function(entry addr.Link, ranges []addr.Range, d dwarf.DIE) *Func {
	if fn, ok := img.funcs[funcKey{entry, d}]; ok {
		return fn
	}
	fn := &Func{Image: img, Entry: entry, Ranges: ranges, DIE: d}
	if symbol, ok := img.SymbolAt(entry); ok && symbol.Addr == entry {
		fn.Symbol = symbol.Name
	}
	fn.Graph = sync.OnceValues(fn.graph)
	fn.Rows, fn.Inlined = sync.OnceValue(fn.rows), sync.OnceValue(func() []dwarf.DIE { return inlinedIn(d, nil, 0) })
	fn.HasMarkers, fn.IsOptimized = sync.OnceValue(fn.hasMarkers), sync.OnceValue(fn.isOptimized)
	img.funcs[funcKey{entry, d}] = fn
	return fn
}

func (fn *Func) graph() (*disasm.Graph, error) {
	g, err := fn.Image.Text.Graph(fn.Entry, fn.Ranges)
	if err == nil {
		g.IsTailCall = fn.isTailCall
	}
	return g, err
}

// isTailCall reports whether DWARF describes a jump as a call (DWARF 5, section 3.4.1).
func (fn *Func) isTailCall(jump disasm.Inst) bool {
	for site := range fn.DIE.CallSites() {
		at, _ := site.Own(godwarf.AttrCallPC).Address()
		after, ok := site.Own(godwarf.AttrCallReturnPC).Address()
		if !ok {
			after, _ = site.Own(godwarf.AttrLowpc).Address()
		}
		if at == jump.At || after == jump.End() {
			return true
		}
	}
	return false
}

type funcKey struct {
	entry addr.Link
	die   dwarf.DIE
}

// maxScopes is the limit on blocks and inlined calls inside one another.
const maxScopes = 1024

func inlinedIn(scope dwarf.DIE, found []dwarf.DIE, depth int) []dwarf.DIE {
	for child := range scope.Children() {
		if child.Tag() == godwarf.TagInlinedSubroutine {
			found = append(found, child)
		}
		if isScope(child) && depth < maxScopes {
			found = inlinedIn(child, found, depth+1)
		}
	}
	return found
}

// isScope reports whether d is a part of a function's code: an inlined call or a block.
func isScope(d dwarf.DIE) bool { return d.Tag() == godwarf.TagInlinedSubroutine || IsBlock(d) }

// IsBlock reports whether d is a lexical block.
func IsBlock(d dwarf.DIE) bool {
	return d.Tag() == godwarf.TagLexDwarfBlock || d.Tag() == godwarf.TagTryDwarfBlock || d.Tag() == godwarf.TagCatchDwarfBlock
}

// Caller returns the subprogram or the inlined call that directly holds d.
func Caller(d dwarf.DIE) dwarf.DIE {
	for d = d.Parent(); IsBlock(d); {
		d = d.Parent()
	}
	return d
}

// Unit returns the unit that describes the function's code, or nil.
func (fn *Func) Unit() *dwarf.Unit {
	if fn.DIE.Valid() {
		return fn.DIE.Unit()
	}
	if data := fn.Image.DWARF(); data != nil {
		return data.UnitAt(fn.Entry)
	}
	return nil
}

// Contains reports whether the function has code at an address.
func (fn *Func) Contains(at addr.Link) bool {
	return slices.ContainsFunc(fn.Ranges, func(r addr.Range) bool { return r.Contains(at) })
}

// ScopeAt returns the innermost inlined call that has code at an address, or else the function's own DIE.
func (fn *Func) ScopeAt(at addr.Link) dwarf.DIE {
	g, err := fn.Graph()
	if err != nil || len(fn.Inlined()) == 0 {
		return fn.DIE
	}
	if fn.scopes == nil {
		fn.scopes = make([]dwarf.DIE, len(g.Insts))
		for _, call := range fn.Inlined() {
			for _, r := range call.Ranges() {
				for i, _ := g.Index(r.Low); i < len(g.Insts) && g.Insts[i].At < r.High; i++ {
					fn.scopes[i] = call
				}
			}
		}
	}
	if i, _ := g.Index(at + 1); i > 0 && fn.scopes[i-1].Valid() {
		return fn.scopes[i-1]
	}
	return fn.DIE
}

// CopiesOf returns the function itself, and the calls inlined into it, that are copies of an origin.
func (fn *Func) CopiesOf(origin dwarf.DIE) []dwarf.DIE {
	if fn.copies == nil {
		fn.copies = map[dwarf.DIE][]dwarf.DIE{fn.DIE.Origin(): {fn.DIE}}
		for _, call := range fn.Inlined() {
			fn.copies[call.Origin()] = append(fn.copies[call.Origin()], call)
		}
	}
	return fn.copies[origin]
}

// Name returns the name in the source of a subprogram or an inlined call in fn, or else that of fn's symbol.
func (fn *Func) Name(scope dwarf.DIE) string {
	if name := SourceName(scope); name != "" {
		return name
	}
	if fn.Symbol == "" {
		return fn.Entry.String()
	}
	return names.Source(fn.Symbol)
}

// SourceName returns the name by which the source calls a function, or "".
func SourceName(d dwarf.DIE) string {
	// Rust's DWARF puts a method in a namespace such as {impl#3}, and gcc leaves a lambda's class without a name.
	if linkage := d.LinkageName(); names.IsMangled(linkage) && d.Origin().Unit().Language == dwarf.LangRust {
		name := names.Source(linkage)
		if i := strings.IndexByte(d.Name(), '<'); i > 0 && !strings.Contains(name, "<") { // the older mangling has no type arguments
			name += d.Name()[i:]
		}
		return name
	}
	return d.QualifiedName()
}
