// Package arch holds one table for each supported CPU. A table is chosen by the target's ELF header, never by
// the host. Every supported CPU is little-endian.
package arch

import (
	"debug/elf"
	"fmt"
	"slices"
)

// Reg is a register, by its DWARF number on its CPU. Registers that DWARF does not number count from 1000.
type Reg uint16

// ST0Double and ST0Float are the top of the x87's stack, rounded as a caller would store a result.
const (
	ST0Double Reg = 1000 + iota
	ST0Float
)

// FSBase is the thread pointer of x86-64. It is not in pt_regs, so tracefs cannot read it; bpf and ptrace can.
const FSBase Reg = 58

// TPIDR is the thread pointer of arm64, TPIDR_EL0, which is not in pt_regs either. bpf cannot read it in a thread that has
// called exec.
const TPIDR Reg = 36

// TIDAddress is the address that a thread gave to set_tid_address or clone, which bpf can read where it cannot read TPIDR.
const TIDAddress Reg = 1002

// IsThreadState reports whether r is one of those three on this CPU.
func (c *CPU) IsThreadState(r Reg) bool {
	return c == AMD64 && r == FSBase || c == ARM64 && (r == TPIDR || r == TIDAddress)
}

var x87Results = []Register{{Reg: ST0Double, Name: "st0", Saved: NotSaved}, {Reg: ST0Float, Name: "st0", Saved: NotSaved}}

// Register is one row of a CPU's table.
type Register struct {
	Reg Reg
	// Name is the kernel's name for it, as tracefs takes it after a %.
	Name string
	// Aliases are the names that assemblers use for the whole register.
	Aliases []string
	// Saved is its byte offset in the pt_regs of a 64-bit kernel, or NotSaved.
	Saved int
}

// NotSaved marks a register that the kernel does not show to a probe: a vector or floating-point one.
const NotSaved = -1

// CPU describes an instruction set and its C calling convention.
type CPU struct {
	Name     string
	Machine  elf.Machine
	WordSize int

	SP, FP, PC, Flags Reg
	// Args are the registers of the first integer arguments, in order.
	Args []Reg
	// Results are the registers of an integer result, low word first.
	Results []Reg
	// CalleeSaved are integer registers that a function leaves as it found them. Those of 32-bit ARM are not listed.
	CalleeSaved []Reg
	// ReturnAddressSize is what a call pushes on the stack, in bytes. Stack arguments lie above it.
	ReturnAddressSize int

	// Go is the convention of Go's own functions.
	Go GoABI

	Registers []Register
}

// GoABI is Go's register-based calling convention (cmd/compile/abi-internal.md). It is zero where Go passes
// everything on the stack.
type GoABI struct {
	// G holds the running goroutine.
	G Reg
	// Ints hold the integer arguments and results. Floats start at FirstFloat.
	Ints       []Reg
	FirstFloat Reg
	Floats     int
}

// ByELF returns the table for a file with this header.
func ByELF(machine elf.Machine, class elf.Class, data elf.Data) (*CPU, error) {
	for _, c := range []*CPU{AMD64, I386, ARM64, ARM} {
		if c.Machine == machine && (c.WordSize == 8) == (class == elf.ELFCLASS64) && data == elf.ELFDATA2LSB {
			return c, nil
		}
	}
	return nil, fmt.Errorf("it is built for %v (%v, %v); probescript knows x86-64, i386, arm64 and ARM, little-endian",
		machine, class, data)
}

// Register returns the row of r.
func (c *CPU) Register(r Reg) (Register, bool) {
	return c.find(func(row Register) bool { return row.Reg == r })
}

// Named returns the row of the register with this name or alias, given without its %.
func (c *CPU) Named(name string) (Register, bool) {
	return c.find(func(row Register) bool { return row.Name == name || slices.Contains(row.Aliases, name) })
}

// RegName spells r for a message, as in "%di".
func (c *CPU) RegName(r Reg) string {
	if row, ok := c.Register(r); ok {
		return "%" + row.Name
	}
	return fmt.Sprintf("DWARF register %d", r)
}

// KernelShows reports whether a probe in the kernel can read r.
func (c *CPU) KernelShows(r Reg) bool {
	row, ok := c.Register(r)
	return ok && row.Saved != NotSaved
}

func (c *CPU) find(match func(Register) bool) (Register, bool) {
	if i := slices.IndexFunc(c.Registers, match); i >= 0 {
		return c.Registers[i], true
	}
	return Register{}, false
}

// bank lists count registers that the kernel does not show, named prefix0, prefix1 and so on.
func bank(prefix string, first Reg, count int) []Register {
	rows := make([]Register, count)
	for i := range rows {
		rows[i] = Register{Reg: first + Reg(i), Name: fmt.Sprint(prefix, i), Saved: NotSaved}
	}
	return rows
}
