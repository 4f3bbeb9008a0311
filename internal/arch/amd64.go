package arch

import (
	"debug/elf"
	"slices"
)

// AMD64 is x86-64, numbered as in the System V psABI, "DWARF Register Number Mapping".
var AMD64 = &CPU{
	Name: "x86-64", Machine: elf.EM_X86_64, WordSize: 8,
	SP: 7, FP: 6, PC: 16, Flags: 49,
	Args:              []Reg{5, 4, 1, 2, 8, 9},
	CalleeSaved:       []Reg{3, 6, 12, 13, 14, 15},
	Results:           []Reg{0, 1},
	ReturnAddressSize: 8,
	Go:                GoABI{G: 14, Ints: []Reg{0, 3, 2, 5, 4, 8, 9, 10, 11}, FirstFloat: 17, Floats: 15},
	Registers: slices.Concat([]Register{
		{0, "ax", []string{"rax"}, 80},
		{1, "dx", []string{"rdx"}, 96},
		{2, "cx", []string{"rcx"}, 88},
		{3, "bx", []string{"rbx"}, 40},
		{4, "si", []string{"rsi"}, 104},
		{5, "di", []string{"rdi"}, 112},
		{6, "bp", []string{"rbp"}, 32},
		{7, "sp", []string{"rsp"}, 152},
		{8, "r8", nil, 72},
		{9, "r9", nil, 64},
		{10, "r10", nil, 56},
		{11, "r11", nil, 48},
		{12, "r12", nil, 24},
		{13, "r13", nil, 16},
		{14, "r14", nil, 8},
		{15, "r15", nil, 0},
		{16, "ip", []string{"rip"}, 128},
		{49, "flags", []string{"rflags"}, 144},
		{FSBase, "fs_base", nil, NotSaved},
	}, bank("xmm", 17, 16), bank("st", 33, 8), x87Results),
}
