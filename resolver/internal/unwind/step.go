package unwind

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/value"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/cfi"
	"probescript/resolver/internal/format/pclntab"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// step is what is known of one address: its source frames, and how to unwind to its caller.
type step struct {
	frames []value.Frame
	shared []*value.SharedFrame

	// last says that unwinding ends here. cut gives the reason, and is empty for the outermost frame.
	last bool
	cut  string

	rules
	// signal marks the frame that the kernel makes for a handler. Below that, and below a call that Go's runtime
	// injects, the thread was interrupted: it did not make a call.
	signal, interrupted bool
	// tag is that of the plan.FrameRule for a return to the address.
	tag uint64
}

func (s *step) end(cut string) { s.last, s.cut = true, cut }

func newStep(key stepKey) *step {
	s := &step{}
	if key.site != nil {
		s.frames = slices.Clone(key.site.Site)
	}
	if key.file == nil {
		s.end(cutMapping)
		return s
	}
	img := key.file.Image
	at, ok := img.LinkAddress(key.at)
	if !ok || !img.Executable(at) && !img.Executable(at-1) || key.site != nil && at != s.frames[0].Address {
		s.end(cutMapping)
		return s
	}
	// A call may be the last instruction of its function, or of an inlined call or a line.
	within := img.Untagged(at)
	if !key.exact {
		within--
	}
	var frames []value.Frame
	if f, ok := goFunc(img, within); ok {
		frames = s.inGo(img.CPU, f, within, key.exact)
	} else {
		frames = s.inNative(img, at, within)
	}
	if key.site == nil {
		s.frames, s.tag = frames, s.flatten(img.CPU, false).Tag()
	}
	for i := range s.frames {
		s.frames[i].Address, s.frames[i].Target = at, key.file.Name
	}
	return s
}

func goFunc(img *image.Image, at addr.Link) (pclntab.Func, bool) {
	table, _ := img.GoTable() // Without it, .debug_frame may still serve.
	if table == nil {
		return pclntab.Func{}, false
	}
	f, found, _ := table.FuncAt(at)
	return f, found
}

// inGo fills in the step for a Go function, by the rules of runtime/traceback.go, and returns its frames.
func (s *step) inGo(c *arch.CPU, f pclntab.Func, at addr.Link, exact bool) []value.Frame {
	frames, err := goFrames(f, at)
	size, sizeErr := f.FrameSize(at)
	if err != nil || sizeErr != nil {
		s.end(cutRules)
	} else {
		s.followGo(c, f, size, exact && at == f.Range.Low)
	}
	return frames
}

// followGo sets the rules for a frame of some size. AtEntry says that the function has yet to run any instruction.
func (s *step) followGo(c *arch.CPU, f pclntab.Func, size int64, atEntry bool) {
	s.interrupted = f.Name == "runtime.sigpanic" || f.Name == "runtime.asyncPreempt" || f.Name == "runtime.debugCallV2"
	switch {
	case size < 0, s.interrupted && c.ReturnAddressSize == 0:
		s.end(cutRules)
	case f.Outermost && f.Name == "runtime.sigtramp":
		s.end(cutSignal)
	case f.Outermost:
		s.end("")
	case f.SwitchesStack && !atEntry:
		s.end(cutSwitch)
	default:
		s.rules = fixedFrame(c, size)
		s.savesNothing = true
	}
}

// inNative fills in the step for any other code, and returns its frames. The thread resumes at the address at.
func (s *step) inNative(img *image.Image, at, within addr.Link) []value.Frame {
	row, err := img.Debug.Frames().RowAt(within)
	if err != nil && img.CPU == arch.ARM64 {
		if fn := img.FuncAt(within); fn != nil {
			row, err = img.Debug.Frames().RowAt(fn.Described(within))
		}
	}
	called := within == img.Untagged(at) || followsCall(img, at)
	if !called {
		// A handler returns to the first instruction of a trampoline. Only some have the byte before it in their FDE.
		if own, ownErr := img.Debug.Frames().RowAt(at); ownErr == nil && own.FDE.Signal {
			row, err = own, nil
		}
	}
	switch {
	case err == nil && row.FDE.Signal:
		s.signal, s.interrupted = true, true
		s.follow(img.CPU, row)
		return nativeFrames(img, at)
	case !called:
		// makecontext plants the entry of a function as the address to return to.
		if symbol, ok := img.SymbolAt(at); ok && symbol.Addr == at && symbol.Name == "__start_context" {
			s.end("")
			return nativeFrames(img, at)
		}
		s.end(cutAddress)
		return nil
	case err == nil && within == img.Untagged(at) && img.CPU == arch.ARM64:
		s.follow(img.CPU, correctedRow(img.FuncAt(at), at, row))
	case err == nil:
		s.follow(img.CPU, row)
	case isStartUp(img, within):
		s.end("")
	case isEntry(img, within):
		s.rules = fixedFrame(img.CPU, 0)
	default:
		s.end(cutRules)
	}
	return nativeFrames(img, within)
}

// correctedRow corrects the CFI row of an arm64 instruction in a prologue or an epilogue that the CFI does not
// describe.
func correctedRow(fn *image.Func, at addr.Link, row cfi.Row) cfi.Row {
	f, ok := scope.Followed(fn, at)
	if !ok || row.Rule(row.FDE.ReturnAddress).Kind == cfi.Undefined {
		return row
	}
	row.CFA, _ = scope.CFARule(fn, at)
	// The return address may already be signed although the CFI does not say so yet. Stripping an unsigned one is
	// harmless.
	row.SignedReturn = true
	for reg, home := range map[arch.Reg]int64{linkRegister(arch.ARM64): f.Link, arch.ARM64.FP: f.CallerFP} {
		if home == disasm.Lost {
			continue
		}
		row.Rules = slices.DeleteFunc(slices.Clone(row.Rules), func(r cfi.Rule) bool { return r.Reg == reg })
		if home != disasm.InRegister {
			row.Rules = append(row.Rules, cfi.Rule{Reg: reg, Kind: cfi.AtOffset, Offset: -home})
		}
	}
	return row
}

func (s *step) follow(c *arch.CPU, row cfi.Row) {
	var ok bool
	if row.Rule(row.FDE.ReturnAddress).Kind == cfi.Undefined {
		s.end("")
	} else if s.rules, ok = compile(c, row); !ok {
		s.end(cutRules)
	}
}

// maxStartUp bounds the bytes after the ELF entry point that count as start-up code. Past it, code without CFI cuts the
// stack short.
const maxStartUp = 96

// isStartUp reports whether an address lies in the few instructions at which the kernel starts a program. Those of
// the dynamic linker have no call frame information.
func isStartUp(img *image.Image, at addr.Link) bool {
	if img.Entry == 0 || at < img.Entry || at >= img.Entry+maxStartUp {
		return false
	}
	symbol, named := img.SymbolAt(at)
	return named && symbol.Addr == img.Entry || img.Interp == "" && (!named || symbol.Size == 0)
}

func isEntry(img *image.Image, at addr.Link) bool {
	symbol, ok := img.SymbolAt(at)
	return ok && symbol.Addr == at && symbol.Size > 0 && img.FuncAt(at).Entry == at && !names.IsFragment(symbol.Name)
}

// followsCall reports whether the bytes before an address can be read as a call.
func followsCall(img *image.Image, at addr.Link) bool {
	const shortest, longest = 2, 7
	at = img.Untagged(at)
	for length := addr.Link(shortest); length <= longest; length++ {
		if in, ok := img.Text.Decode(at - length); ok && in.Flow == disasm.Call && in.End() == at {
			return true
		}
	}
	return false
}
