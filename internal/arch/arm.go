package arch

import (
	"debug/elf"
	"slices"
)

// ARM is 32-bit ARM and Thumb, numbered as in "DWARF for the Arm Architecture".
var ARM = &CPU{
	Name: "ARM", Machine: elf.EM_ARM, WordSize: 4,
	SP: 13, FP: 11, PC: 15, Flags: 1000,
	Args:    []Reg{0, 1, 2, 3},
	Results: []Reg{0, 1},
	Registers: slices.Concat(general("r", 10), []Register{
		{10, "r10", []string{"sl"}, 80},
		{11, "fp", []string{"r11"}, 88},
		{12, "ip", []string{"r12"}, 96},
		{13, "sp", []string{"r13"}, 104},
		{14, "lr", []string{"r14"}, 112},
		{15, "pc", []string{"r15"}, 256},
		{1000, "cpsr", nil, 264},
	}, bank("s", 64, 32), bank("d", 256, 32)),
}
