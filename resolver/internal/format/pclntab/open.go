package pclntab

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"sync"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/wire"
)

// The words of runtime.moduledata that are read. Releases have added words before gofunc, so that is searched for.
const (
	wordNames   = 1
	wordMaxPC   = 21
	wordText    = 22
	wordTypes   = 35
	firstGoFunc = 36
	lastGoFunc  = 64
)

var errNoFuncData = errors.New("the module data of this Go does not say where its inlined calls are listed")

// Open returns the table of a file, or nil and no error if Go 1.16 or later did not build it.
func Open(f *elffile.File) (*Table, error) {
	if !f.Has(".go.buildinfo") && !f.Has(".note.go.buildid") && !f.Has(section) {
		return nil, nil
	}
	_, err := f.Pointers()
	if err != nil {
		return nil, err
	}
	m := memory{f}
	for at := range m.candidates() {
		var h header
		if h, err = readHeader(f.BytesFrom(at), at, f.CPU.WordSize); err == nil {
			var t *Table
			if t, err = m.table(at, h); err == nil {
				return t, nil
			}
		}
		if f.Has(section) {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return nil, nil
}

// memory reads a file as if it had been loaded and relocated at its link addresses.
type memory struct{ *elffile.File }

// candidates yields the addresses at which the table may begin. In a position-independent program from before
// Go 1.26, an external linker merges its section into another.
func (m memory) candidates() iter.Seq[addr.Link] {
	return func(yield func(addr.Link) bool) {
		for _, s := range m.Sections {
			if s.Name != section && s.Name != ".data.rel.ro"+section && s.Name != ".data.rel.ro" {
				continue
			}
			data := m.Bytes(s.Addr, int(min(s.Size, uint64(len(m.Image())))))
			for i := 0; i+4 <= len(data) && (i == 0 || s.Name != section); i += 4 {
				if isMagic(binary.LittleEndian.Uint32(data[i:])) && !yield(s.Addr+addr.Link(i)) {
					return
				}
			}
		}
	}
}

// table completes the header at an address from the module data, which begins with pointers to it and to its names.
func (m memory) table(at addr.Link, h header) (*Table, error) {
	for module := range m.pointersTo(at) {
		word := func(i int) addr.Link { return m.pointer(module + addr.Link(i*m.CPU.WordSize)) }
		t := &Table{header: h, memory: m, module: module}
		t.inliners = sync.OnceValues(t.readInliners)
		if h.magic != magic116 {
			t.text = word(wordText)
		}
		if word(wordNames) != h.namesAt || word(wordMaxPC) != t.entry(h.count) {
			continue
		}
		var inlining []int
		for i := 0; i < t.count && len(inlining) < sampledTrees; i++ {
			f, err := t.record(i)
			if err != nil {
				return nil, err
			}
			if f.inlineIndex != 0 {
				inlining = append(inlining, i)
			}
		}
		var err error
		if t.wrapper, err = t.highestID(); err != nil {
			return nil, err
		}
		for i := firstGoFunc; i <= lastGoFunc && !t.knowsFuncData(); i++ {
			if t.funcData = word(i); !t.hasTrees(inlining) {
				t.funcData = 0
			}
		}
		return t, nil
	}
	return nil, errors.New("no module data agrees with Go's table of functions")
}

// Types returns the memory that holds the type descriptors and their names, in a program of Go 1.16 to 1.27.
func (t *Table) Types(release int) addr.Range {
	low, high := wordTypes, wordTypes+1
	if release >= 20 { // covctrs and ecovctrs
		low, high = low+2, high+2
	}
	if release >= 27 { // typedesclen
		high++
	}
	word := func(i int) addr.Link { return t.memory.pointer(t.module + addr.Link(i*t.memory.CPU.WordSize)) }
	return addr.Range{Low: word(low), High: word(high)}
}

func (t *Table) knowsFuncData() bool { return t.magic == magic116 || t.funcData != 0 }

// sampledTrees is how many inline trees must make sense before a word is believed to be gofunc.
const sampledTrees = 16

// hasTrees reports whether the inline tree of each of these functions begins with a named call that lies inside the
// function. A block of zeros would pass that test, so the calls must also differ.
func (t *Table) hasTrees(funcs []int) bool {
	names := map[string]bool{}
	for _, i := range funcs {
		f, _ := t.record(i) // it has been read before
		_, name, err := f.namedInlined(0)
		if names[name] = true; err != nil {
			return false
		}
	}
	return len(names) > 1
}

// pointersTo yields the writable words that hold an address.
func (m memory) pointersTo(at addr.Link) iter.Seq[addr.Link] {
	want := binary.LittleEndian.AppendUint64(nil, uint64(at))[:m.CPU.WordSize]
	return func(yield func(addr.Link) bool) {
		pointers, _ := m.Pointers() // Open has checked them
		for _, p := range pointers {
			if p.Target == at && !yield(p.Slot) {
				return
			}
		}
		for _, load := range m.Loads {
			data := m.BytesFrom(load.Addr)
			for from := 0; load.Flags&elf.PF_W != 0; from++ {
				i := bytes.Index(data[from:], want)
				if i < 0 {
					break
				}
				if from += i; !yield(load.Addr + addr.Link(from)) {
					return
				}
			}
		}
	}
}

func (m memory) pointer(slot addr.Link) addr.Link {
	pointers, _ := m.Pointers() // Open has checked them
	if target, found := pointers.At(slot); found {
		return target
	}
	c := wire.At("module data", m.Bytes(slot, m.CPU.WordSize), 0)
	return addr.Link(c.Uint(m.CPU.WordSize))
}
