package compile

// Instruction is one word of gopher-lua's bytecode, whose opcode.go lists the
// operations. From the top: the opcode (6 bits), A (8), C (9) and B (9).
type Instruction uint32

const (
	// ConstantBit marks a B or C operand as a constant's index, not a register.
	ConstantBit = 1 << 8
	// ListBatch is how many items of a table constructor one OP_SETLIST stores.
	// C counts the batches from 1; when it is 0, Bx of the next word does.
	ListBatch = 50

	maxC       = 1<<9 - 1
	maxBx      = 1<<18 - 1
	jumpBias   = maxBx >> 1
	noRegister = 1<<8 - 1
)

// Op returns the opcode, one of lua.OP_*.
func (i Instruction) Op() int { return int(i >> 26) }

// A returns the first operand.
func (i Instruction) A() int { return int(i>>18) & noRegister }

// B returns the second operand.
func (i Instruction) B() int { return int(i) & maxC }

// C returns the third operand.
func (i Instruction) C() int { return int(i>>9) & maxC }

// Bx returns B and C as one operand.
func (i Instruction) Bx() int { return int(i) & maxBx }

// Jump returns Bx as a distance from the next instruction.
func (i Instruction) Jump() int { return i.Bx() - jumpBias }
