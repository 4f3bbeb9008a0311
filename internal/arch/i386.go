package arch

import (
	"debug/elf"
	"slices"
)

// I386 is 32-bit x86. Its DWARF numbers are not those of x86-64: 4 is the stack pointer here and %si there.
var I386 = &CPU{
	Name: "i386", Machine: elf.EM_386, WordSize: 4,
	SP: 4, FP: 5, PC: 8, Flags: 9,
	CalleeSaved:       []Reg{3, 5, 6, 7},
	Results:           []Reg{0, 2},
	ReturnAddressSize: 4,
	Registers: slices.Concat([]Register{
		{0, "ax", []string{"eax"}, 80},
		{1, "cx", []string{"ecx"}, 88},
		{2, "dx", []string{"edx"}, 96},
		{3, "bx", []string{"ebx"}, 40},
		{4, "sp", []string{"esp"}, 152},
		{5, "bp", []string{"ebp"}, 32},
		{6, "si", []string{"esi"}, 104},
		{7, "di", []string{"edi"}, 112},
		{8, "ip", []string{"eip"}, 128},
		{9, "flags", []string{"eflags"}, 144},
	}, bank("st", 11, 8), bank("xmm", 21, 8), x87Results),
}
