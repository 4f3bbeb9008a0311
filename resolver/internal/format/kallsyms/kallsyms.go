// Package kallsyms reads /proc/kallsyms, which lists the symbols of the running kernel and of its modules at their
// current addresses.
//
// A [Table] finds them by name and by address. Since a kprobe is set by name, it also says whether a name is unique,
// and finds a unique one nearby.
package kallsyms

import (
	"cmp"
	"errors"
	"slices"
	"sort"
	"strconv"
	"strings"

	"probescript/internal/addr"
)

// ErrHidden is the error of whatever needs an address that the kernel does not show.
var ErrHidden = errors.New("/proc/kallsyms hides its addresses; run as root, with the sysctl kernel.kptr_restrict below 2")

// Symbol is one line.
type Symbol struct {
	// Module is empty for vmlinux. Code that the kernel generates has one such as "bpf".
	Name, Module string
	// Addr is 0 if the table is Hidden.
	Addr addr.Runtime
	// Type is a letter, as nm prints it.
	Type byte
}

// IsText reports whether the symbol lies in code.
func (s Symbol) IsText() bool { return s.Type|0x20 == 't' || s.Type|0x20 == 'w' }

// Table is all the symbols. One goroutine at a time may use it.
type Table struct {
	// Symbols are sorted by address. Those at one address keep the kernel's order.
	Symbols []Symbol
	// Hidden says that every address reads as 0.
	Hidden bool
	counts map[string]int
}

// Parse reads lines such as "ffffffffc0401000 t nf_in_range\t[nf_nat]", and passes over any others.
func Parse(text string) *Table {
	t := &Table{Symbols: make([]Symbol, 0, strings.Count(text, "\n")), Hidden: true}
	for line := range strings.SplitSeq(text, "\n") {
		digits, rest, _ := strings.Cut(line, " ")
		at, err := strconv.ParseUint(digits, 16, 64)
		if err != nil || len(rest) < 3 {
			continue
		}
		name, module, _ := strings.Cut(rest[2:], "\t[")
		t.Symbols = append(t.Symbols, Symbol{name, strings.TrimSuffix(module, "]"), addr.Runtime(at), rest[0]})
		t.Hidden = t.Hidden && at == 0
	}
	slices.SortStableFunc(t.Symbols, func(a, b Symbol) int { return cmp.Compare(a.Addr, b.Addr) })
	return t
}

// Named returns the symbols of a name in a module, or in vmlinux for "".
func (t *Table) Named(module, name string) (found []Symbol) {
	for _, s := range t.Symbols {
		if s.Name == name && s.Module == module {
			found = append(found, s)
		}
	}
	return found
}

// after returns the index of the first symbol past an address.
func (t *Table) after(at addr.Runtime) int {
	return sort.Search(len(t.Symbols), func(i int) bool { return t.Symbols[i].Addr > at })
}

// At returns the function in which an address lies: the first of the nearest symbols at or before it, as the kernel
// chooses. The table has no sizes, so one that is implausibly far away does not count.
func (t *Table) At(at addr.Runtime) (Symbol, bool) {
	const largest = 1 << 18
	i := t.after(at) - 1
	if i < 0 || t.Hidden {
		return Symbol{}, false
	}
	for i > 0 && t.Symbols[i-1].Addr == t.Symbols[i].Addr && t.Symbols[i-1].IsText() {
		i--
	}
	s := t.Symbols[i]
	return s, s.IsText() && at-s.Addr < largest
}

// IsUnique reports whether the kernel would take the symbol's name to mean it alone. A name without a module is
// looked up in the modules too.
func (t *Table) IsUnique(s Symbol) bool {
	if t.counts == nil {
		t.counts = make(map[string]int, len(t.Symbols))
		for _, s := range t.Symbols {
			t.counts[s.Name]++
		}
	}
	return t.counts[s.Name] == 1 || s.Module != "" && len(t.Named(s.Module, s.Name)) == 1
}

// Anchor returns the nearest unique symbol at or before an address in a module's code, and the distance from it.
func (t *Table) Anchor(module string, at addr.Runtime) (Symbol, addr.InSymbol, error) {
	if t.Hidden {
		return Symbol{}, 0, ErrHidden
	}
	for _, s := range slices.Backward(t.Symbols[:t.after(at)]) {
		if s.Module != module {
			break
		}
		if s.IsText() && !strings.HasPrefix(s.Name, "$") && t.IsUnique(s) { // $x marks code on arm64
			return s, addr.InSymbol(at - s.Addr), nil
		}
	}
	return Symbol{}, 0, errors.New("no symbol before it has a name of its own, so the kernel cannot be told where it is")
}
