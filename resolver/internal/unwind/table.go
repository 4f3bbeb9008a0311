package unwind

import (
	"cmp"
	"runtime/debug"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/panics"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/cfi"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/pclntab"
	"probescript/resolver/internal/target/image"
)

// hasTables reports whether a back end can unwind the stacks of a CPU.
func hasTables(c *arch.CPU) bool { return c == arch.AMD64 || c == arch.ARM64 }

// RuleAt returns the rule for a thread that is about to run an instruction.
func RuleAt(img *image.Image, at addr.Link) plan.FrameRule {
	offset, inFile := img.FileOffset(at)
	if !inFile || !hasTables(img.CPU) {
		return plan.FrameRule{}
	}
	if s := newStep(stepKey{file: &File{Image: img}, at: offset, exact: true}); !s.last {
		return s.flatten(img.CPU, true)
	}
	return plan.FrameRule{}
}

// flatten returns the rule that does what thread.leave would, or else the zero one.
func (s *step) flatten(c *arch.CPU, exact bool) (none plan.FrameRule) {
	if s.last {
		return plan.FrameRule{Flags: plan.FrameEnds}
	}
	// Of a large frame, only the words within reach keep their places. No other can be read, so it may as well lie just past them.
	var excess int64
	if s.cfa.reg == c.SP {
		excess = max(0, s.cfa.offset-plan.MaxReach)
	}
	flat := plan.FrameRule{CFA: uint16(s.cfa.offset - excess), Flags: plan.FrameSteps}
	if s.interrupted || s.cfa.expr != nil || int64(flat.CFA) != s.cfa.offset-excess || s.cfa.reg != c.SP && s.cfa.reg != c.FP {
		return none
	}
	if s.cfa.reg == c.FP {
		flat.Flags |= plan.FrameFromFP
	}
	if s.signed {
		flat.Flags |= plan.FrameSigned
	}
	if s.savesNothing {
		flat.Flags |= plan.FrameLosesFP
	}
	returns := false
	for _, r := range s.changed {
		slot := r.offset
		if excess > 0 {
			slot = min(slot+excess, 0)
		}
		inSlot := r.saved && r.expr == nil && int64(int16(slot)) == slot
		switch {
		case r.reg == c.SP, r.reg == s.returnAddress && !inSlot:
			return none
		case r.reg == s.returnAddress:
			flat.Return, returns = int16(slot), true
		case r.reg != c.FP:
		case !inSlot:
			flat.Flags |= plan.FrameLosesFP
		case !exact || s.cfa.reg != c.SP || s.cfa.offset+r.offset >= 0: // unless the epilogue has popped it
			flat.FP, flat.Flags = int16(slot), flat.Flags|plan.FrameSavesFP
		}
	}
	if !returns {
		if !exact || c.ReturnAddressSize > 0 || s.returnAddress != linkRegister(c) {
			return none
		}
		flat.Flags |= plan.FrameInLink
	}
	return flat
}

// ReadTable is a plan.TableReader. It opens the file for itself, so that it takes no lock and keeps nothing.
func ReadTable(path, name string) (rows []plan.UnwindRow, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // the file may be cut short while it is mapped
	failure := panics.Call(func() {
		var file *elffile.File
		if file, err = elffile.OpenAs(path, name); err == nil {
			defer file.Close()
			rows, err = tableOf(file)
		}
	})
	return rows, cmp.Or(failure, err)
}

// tableOf returns the rows for all the code that a file's Go table and its own call frame information describe. Code whose
// description is damaged gets the zero rule.
func tableOf(file *elffile.File) ([]plan.UnwindRow, error) {
	if !hasTables(file.CPU) {
		return nil, nil
	}
	var inGo []pclntab.Func
	if table, _ := pclntab.Open(file); table != nil { // as in goFunc
		var err error
		if inGo, err = table.Funcs(); err != nil {
			return nil, err
		}
	}
	fdes, err := cfi.New(file).FDEs()
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(fdes, func(a, b cfi.FDE) int { return cmp.Compare(a.Range.Low, b.Range.Low) })
	t := tableBuilder{file: file, rows: []plan.UnwindRow{{}}}
	for len(inGo)+len(fdes) > 0 {
		if len(fdes) == 0 || len(inGo) > 0 && inGo[0].Range.Low <= fdes[0].Range.Low {
			t.addGo(inGo[0])
			inGo = inGo[1:]
		} else {
			t.addNative(fdes[0])
			fdes = fdes[1:]
		}
	}
	return t.rows, nil
}

// tableBuilder takes functions by address. Of two that overlap, the first counts.
type tableBuilder struct {
	file *elffile.File
	// rows end with a zero rule, for the code after end.
	rows []plan.UnwindRow
	end  addr.Link
	// needed is room for the rules that flatten looks at.
	needed []cfi.Rule
}

func (t *tableBuilder) addGo(f pclntab.Func) {
	_ = f.FrameSizes(func(code addr.Range, size int64) { // past any damage there are no rows
		var s step
		s.followGo(t.file.CPU, f, size, false)
		t.add(code, s.flatten(t.file.CPU, false))
	})
}

func (t *tableBuilder) addNative(fde cfi.FDE) {
	if fde.Signal {
		// A handler returns to its first instruction, so the byte before that is looked up.
		if start, ok := t.offset(fde.Range.Low - 1); ok {
			t.set(start, plan.FrameRule{})
		}
		return
	}
	if fde.Range.Low < t.end {
		return
	}
	c := t.file.CPU
	for row := range fde.ValidRows() {
		// To compile the rules of the other registers would take most of the time.
		t.needed = t.needed[:0]
		for _, r := range row.Rules {
			if r.Reg == c.SP || r.Reg == c.FP || r.Reg == fde.ReturnAddress {
				t.needed = append(t.needed, r)
			}
		}
		row.Rules = t.needed
		var s step
		s.follow(c, row)
		t.add(row.Range, s.flatten(c, false))
	}
}

func (t *tableBuilder) offset(at addr.Link) (uint32, bool) {
	offset, ok := t.file.FileOffset(at)
	return uint32(offset), ok && offset < plan.MaxUnwindOffset
}

func (t *tableBuilder) add(code addr.Range, rule plan.FrameRule) {
	first, hasFirst := t.offset(code.Low)
	last, hasLast := t.offset(code.High - 1)
	if hasFirst && hasLast && t.end <= code.Low && first <= last && t.rows[len(t.rows)-1].Start <= first {
		t.set(first, rule)
		t.set(last+1, plan.FrameRule{})
		t.end = code.High
	}
}

// set gives a rule to all the code from an offset on.
func (t *tableBuilder) set(start uint32, rule plan.FrameRule) {
	for len(t.rows) > 0 && t.rows[len(t.rows)-1].Start >= start {
		t.rows = t.rows[:len(t.rows)-1]
	}
	if len(t.rows) == 0 || t.rows[len(t.rows)-1].Rule != rule {
		t.rows = append(t.rows, plan.UnwindRow{Start: start, Rule: rule})
	}
}
