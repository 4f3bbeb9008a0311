package image

import (
	"cmp"
	"debug/elf"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
)

// A cryptographic module that is certified under FIPS 140 hashes its own code as it starts, and aborts at a breakpoint.

// checkedCode is the code of such a module. check says when it is hashed, or else err says that this is not known.
type checkedCode struct {
	addr.Range
	check *plan.SelfCheck
	err   error
}

var errUnknownCheck = errors.New("the program hashes that code as it starts, as FIPS 140 demands, and would abort at a breakpoint; probe its caller")

// SelfCheckAt returns the check that reads the code at an address, or nil if there is none. It fails if there is one whose
// beginning and end are not known.
func (img *Image) SelfCheckAt(at addr.Link) (*plan.SelfCheck, error) {
	for _, c := range img.checked() {
		if c.Contains(at) {
			return c.check, c.err
		}
	}
	return nil, nil
}

func (img *Image) findCheckedCode() []checkedCode {
	if img.Kernel != nil {
		return nil
	}
	return []checkedCode{img.goModule(), img.boringModule()}
}

// boringModule finds the module of BoringSSL or AWS-LC. In Go's boringcrypto its symbols have a prefix or are missing,
// so its bounds are also taken from the addresses that its check refers to.
func (img *Image) boringModule() checkedCode {
	var named []addr.Link
	hasCheck := false
	for _, s := range img.Symbols() {
		_, name, found := strings.Cut(s.Name, "BORINGSSL_")
		if !found || strings.Contains(s.Name, "_Cfunc_") { // cgo's wrappers
			continue
		}
		switch name {
		case "bcm_text_start", "bcm_text_end":
			named = append(named, s.Addr)
		case "integrity_test", "bcm_power_on_self_test":
			if g, err := img.FuncAtSymbol(s).Graph(); err == nil && img.IsFunction(s) {
				named = append(named, slices.DeleteFunc(g.Mentioned(), func(at addr.Link) bool { return !img.inCode(at) })...)
			}
			hasCheck = hasCheck || name == "integrity_test"
		}
	}
	switch {
	case len(named) > 1:
		return checkedCode{Range: addr.Range{Low: slices.Min(named), High: slices.Max(named)}, err: errUnknownCheck}
	case hasCheck:
		return checkedCode{Range: addr.Range{High: math.MaxUint64}, err: errUnknownCheck}
	}
	return checkedCode{}
}

func (img *Image) inCode(at addr.Link) bool {
	section := cmp.Or(img.SectionAt(at), img.SectionAt(at-1)) // it may be the end
	return section != nil && section.Flags&elf.SHF_EXECINSTR != 0
}

// These name functions of Go's module, which may be a snapshot that has its version in its path.
var (
	goCheck   = regexp.MustCompile(`^crypto/internal/fips140(/v[^/]+)?/check\.init\.0$`)
	goNewHMAC = regexp.MustCompile(`^crypto/internal/fips140(/v[^/]+)?/hmac\.New\b`)
	goRunInit = regexp.MustCompile(`^runtime\.doInit1$`)
)

// goModule finds the module of Go 1.24 and later, which is checked only in FIPS mode. The check begins by making an
// HMAC, and ends when its init function returns to the runtime.
func (img *Image) goModule() checkedCode {
	info := img.SectionHeader(".go.fipsinfo")
	if info == nil {
		return checkedCode{}
	}
	check := img.funcMatching(goCheck)
	if check == nil {
		return checkedCode{}
	}
	// A magic string, the sum and a pointer to itself come before the bounds of the code (cmd/link/internal/ld/fips140.go).
	word := addr.Link(img.CPU.WordSize)
	bounds := info.Addr + 16 + 32 + word
	c := checkedCode{Range: addr.Range{Low: img.pointer(bounds), High: img.pointer(bounds + word)}, err: errUnknownCheck}
	begin, foundBegin := onlyCall(check, func(in disasm.Inst) bool {
		callee, _ := img.SymbolAt(in.Target)
		return goNewHMAC.MatchString(callee.Name)
	})
	call, foundEnd := onlyCall(img.funcMatching(goRunInit), func(in disasm.Inst) bool { return in.Target == 0 })
	if foundBegin && foundEnd {
		c.check, c.err = &plan.SelfCheck{Begin: img.instruction(begin.At), End: img.instruction(call.End())}, nil
	}
	return c
}

func (img *Image) funcMatching(name *regexp.Regexp) *Func {
	i := slices.IndexFunc(img.Symbols(), func(s elffile.Symbol) bool { return name.MatchString(s.Name) })
	if i < 0 {
		return nil
	}
	return img.FuncAtSymbol(img.Symbols()[i])
}

// onlyCall returns the call that matches in a function, which may be nil. It is false unless there is exactly one.
func onlyCall(fn *Func, match func(disasm.Inst) bool) (call disasm.Inst, found bool) {
	if fn == nil {
		return call, false
	}
	g, err := fn.Graph()
	if err != nil {
		return call, false
	}
	count := 0
	for _, in := range g.Insts {
		if in.Flow == disasm.Call && match(in) {
			call, count = in, count+1
		}
	}
	return call, count == 1
}

func (img *Image) instruction(at addr.Link) plan.Instruction {
	offset, _ := img.FileOffset(at) // it was decoded from the file
	return plan.Instruction{Address: at, Offset: offset}
}
