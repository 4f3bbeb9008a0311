package arch

import (
	"debug/elf"
	"fmt"
	"slices"
)

// ARM64 is AArch64, numbered as in "DWARF for the Arm 64-bit Architecture".
var ARM64 = &CPU{
	Name: "arm64", Machine: elf.EM_AARCH64, WordSize: 8,
	SP: 31, FP: 29, PC: 32, Flags: 1000,
	Args:        []Reg{0, 1, 2, 3, 4, 5, 6, 7},
	CalleeSaved: []Reg{19, 20, 21, 22, 23, 24, 25, 26, 27, 28},
	Results:     []Reg{0, 1},
	Go:          GoABI{G: 28, Ints: []Reg{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, FirstFloat: 64, Floats: 16},
	Registers: slices.Concat(general("x", 29), []Register{
		{29, "x29", []string{"fp"}, 232},
		{30, "x30", []string{"lr"}, 240},
		{31, "sp", nil, 248},
		{32, "pc", nil, 256},
		{1000, "pstate", nil, 264},
	}, bank("v", 64, 32)),
}

// general lists the first count registers of an arm64 kernel's pt_regs.
func general(prefix string, count int) []Register {
	rows := make([]Register, count)
	for i := range rows {
		rows[i] = Register{Reg: Reg(i), Name: fmt.Sprint(prefix, i), Saved: 8 * i}
	}
	return rows
}
