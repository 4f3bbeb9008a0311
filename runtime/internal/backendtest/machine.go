package backendtest

import (
	"encoding/binary"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"probescript/internal/cpu"
	"probescript/internal/plan"
)

// The arena is memory that a test shares with its puppet, as puppet.c lays it out. One of its pages is not mapped there.
const (
	page       = 4096
	arenaStart = 0x10000000
	arenaPages = 16
	arenaHole  = 2
)

// machine is the puppet at "replayed", as the interpreter sees it.
type machine struct {
	cpu *cpu.CPU
	// arena starts with the general registers.
	arena []byte
	// strayed says that a read went where the puppet may have other memory.
	strayed bool
	pc, now uint64
}

// mapArena maps the arena here and in the puppet.
func (p *Program) mapArena(puppet *Puppet) *machine {
	file, err := os.Create(filepath.Join(p.dir, "arena"))
	must(p.t, err)
	defer file.Close()
	must(p.t, file.Truncate(arenaPages*page))
	arena, err := unix.Mmap(int(file.Fd()), 0, arenaPages*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(p.t, err)
	p.t.Cleanup(func() { must(p.t, unix.Munmap(arena)) })
	if puppet.Do("arena", arenaHole) != 0 {
		p.t.Fatal("the puppet cannot map the arena")
	}
	return &machine{cpu: p.CPU, arena: arena, pc: uint64(p.At("replayed", nil).Address)}
}

func (m *machine) Now() uint64 { return m.now }

func (m *machine) Reg(r cpu.Reg) (uint64, plan.Fault) {
	switch {
	case r == m.cpu.PC:
		return m.pc, plan.OK
	case r > m.cpu.PC:
		return 0, plan.Unsupported
	case m.cpu.WordSize == 4:
		return uint64(binary.LittleEndian.Uint32(m.arena[8*r:])), plan.OK
	}
	return binary.LittleEndian.Uint64(m.arena[8*r:]), plan.OK
}

func (m *machine) Read(at uint64, p []byte) (int, plan.Fault) {
	for i := range p {
		offset := at + uint64(i) - arenaStart
		if offset >= arenaPages*page || offset/page == arenaHole {
			m.strayed = m.strayed || mayBeMapped(at+uint64(i), m.cpu)
			return i, plan.Unreadable
		}
		p[i] = m.arena[offset]
	}
	return len(p), plan.OK
}

// mayBeMapped reports whether Linux may have put something else at the address: the program, its heap, libraries or
// the stack.
func mayBeMapped(at uint64, c *cpu.CPU) bool {
	switch {
	case at >= arenaStart && at < arenaStart+2*arenaPages*page:
		return false
	case c.WordSize == 4:
		return at >= 1<<27 && at < 1<<32
	}
	return at >= 1<<22 && at < 1<<31 || at >= 1<<44 && at < 1<<47 || at>>12 == 0xffffffffff600
}

func (m *machine) Stack(p []byte) int {
	sp, _ := m.Reg(m.cpu.SP)
	n, _ := m.Read(sp, p)
	return n
}
