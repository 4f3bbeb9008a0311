package sdt

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// split cuts a note's arguments at the spaces that lie outside brackets.
func split(text string) []string {
	var operands []string
	depth := 0
	for _, field := range strings.Fields(text) {
		if depth > 0 {
			operands[len(operands)-1] += field
		} else {
			operands = append(operands, field)
		}
		depth += strings.Count(field, "[") + strings.Count(field, "(") - strings.Count(field, "]") - strings.Count(field, ")")
	}
	return operands
}

// Symbols gives the runtime address of a symbol that an operand names.
type Symbols func(name string) (plan.Expr, error)

var sized = regexp.MustCompile(`^(-?)(1|2|4|8|16)(f?)@(.*)$`)

// Operand returns the type and the location of an argument such as "-4@8(%rsp)". One that cannot be read is absent.
func Operand(text string, c *arch.CPU, symbols Symbols) (*types.Type, loc.Location) {
	t, operand := types.Raw(c.WordSize), text
	if m := sized.FindStringSubmatch(text); m != nil {
		size, _ := strconv.Atoi(m[2])
		t, operand = types.Integer(size, m[1] == "-"), m[4]
		if t.Untyped = size == c.WordSize; m[3] == "f" {
			t = types.Floating(size)
		}
	}
	p := parser{c, symbols}
	parse := p.arm
	if c == arch.AMD64 || c == arch.I386 {
		parse = p.x86
	}
	l, err := parse(operand)
	if err != nil {
		return t, loc.Nowhere(loc.Unsupported("its operand is %q: %v", text, err))
	}
	return t, l
}

type parser struct {
	cpu     *arch.CPU
	symbols Symbols
}

var term = regexp.MustCompile(`^([+-]?)([^+-]+)`)

// sum reads numbers and at most one symbol, as in "table+8" or "16+table".
func (p parser) sum(text string) (value plan.Expr, symbolic bool, err error) {
	value = plan.Const(0)
	for text != "" {
		m := term.FindStringSubmatch(text)
		if m == nil {
			return nil, false, fmt.Errorf("%q is not a sum", text)
		}
		text = text[len(m[0]):]
		var next plan.Expr
		if n, err := strconv.ParseUint(m[2], 0, 64); err == nil {
			next = plan.Const(n)
		} else if symbolic || m[1] == "-" {
			return nil, false, fmt.Errorf("it does arithmetic on symbols")
		} else if next, err = p.symbols(m[2]); err != nil {
			return nil, false, err
		} else {
			symbolic = true
		}
		op := plan.Add
		if m[1] == "-" {
			op = plan.Sub
		}
		value = plan.Combine(op, value, next)
	}
	return value, symbolic, nil
}

var (
	x86Legacy = regexp.MustCompile(`^(?:[re]?([abcd])x|([abcd])([lh])|[re]?(si|di|bp|sp)l?)$`)
	x86Extra  = regexp.MustCompile(`^(r[0-9]+)[bwdl]?$`)
	x86Memory = regexp.MustCompile(`^([^(]*)(?:\((%\w+)?(?:,(%\w+)(?:,([1248]))?)?\))?$`)
	armView   = regexp.MustCompile(`^[wbhsdq]([0-9]+)$`)
)

// register returns the whole register of which a name is a part, and the part's lowest bit. The size that counts is
// the argument's own: compilers name %eax for a char, and %edi for half of a long on i386.
func (p parser) register(name string) (loc.Location, error) {
	whole, shift := name, int64(0)
	if m := x86Legacy.FindStringSubmatch(name); m != nil && p.cpu.ReturnAddressSize > 0 {
		if whole = m[4]; whole == "" {
			whole = m[1] + m[2] + "x"
		}
		if m[3] == "h" {
			shift = 8
		}
	} else if m := x86Extra.FindStringSubmatch(name); m != nil {
		whole = m[1]
	} else if m := armView.FindStringSubmatch(name); m != nil && p.cpu == arch.ARM64 {
		if whole = "v" + m[1]; name[0] == 'w' {
			whole = "x" + m[1]
		}
	}
	if name == "xzr" || name == "wzr" {
		return loc.Value(plan.Const(0), 64), nil
	}
	row, ok := p.cpu.Named(whole)
	if !ok {
		return loc.Location{}, fmt.Errorf("%s has no register %s", p.cpu.Name, name)
	}
	if shift > 0 {
		return loc.Register(p.cpu, row.Reg).Part(shift, 8), nil
	}
	return loc.Register(p.cpu, row.Reg), nil
}

func (p parser) registerValue(name string) (plan.Expr, error) {
	l, err := p.register(name)
	if err != nil {
		return nil, err
	}
	return l.Computed(p.cpu)
}

// x86 reads AT&T syntax: $constant, %register, or displacement(base,index,scale).
func (p parser) x86(text string) (loc.Location, error) {
	switch {
	case strings.HasPrefix(text, "%fs:"), strings.HasPrefix(text, "%gs:"):
		return loc.Location{}, fmt.Errorf("it is thread-local")
	case strings.HasPrefix(text, "%"):
		return p.register(text[1:])
	case strings.HasPrefix(text, "$"):
		value, _, err := p.sum(text[1:])
		return loc.Value(value, 64), err
	}
	m := x86Memory.FindStringSubmatch(text)
	if m == nil || text == "" {
		return loc.Location{}, fmt.Errorf("that is not an x86 operand")
	}
	displacement, base := m[1], m[2]
	if symbol, rest, relative := strings.Cut(displacement, "@GOTOFF"); relative {
		got, err := p.symbols("_GLOBAL_OFFSET_TABLE_")
		if err != nil {
			return loc.Location{}, err
		}
		at, _, err := p.sum(symbol + rest)
		if err != nil {
			return loc.Location{}, err
		}
		return p.indexed(plan.Combine(plan.Sub, at, got), base, m[3], m[4])
	}
	at, symbolic, err := p.sum(displacement)
	switch {
	case err != nil:
		return loc.Location{}, err
	case base == "%rip" && !symbolic:
		return loc.Location{}, fmt.Errorf("it is relative to an instruction that does not exist")
	case base == "%rip":
		base = ""
	}
	return p.indexed(at, base, m[3], m[4])
}

func (p parser) indexed(at plan.Expr, base, index, scale string) (loc.Location, error) {
	factor, _ := strconv.Atoi(scale)
	for _, part := range []struct {
		name   string
		factor int
	}{{base, 1}, {index, max(1, factor)}} {
		if part.name == "" {
			continue
		}
		value, err := p.registerValue(part.name[1:])
		if err != nil {
			return loc.Location{}, err
		}
		at = plan.Combine(plan.Add, at, plan.Combine(plan.Mul, value, plan.Const(part.factor)))
	}
	if root, _ := plan.SplitOffset(at); p.cpu.WordSize == 4 {
		if _, plain := root.(plan.Reg); !plain {
			at = plan.Bits(at, 0, 32, false)
		}
	}
	return loc.Memory(at), nil
}

var (
	armConstant = regexp.MustCompile(`^#?(-?[0-9].*)$`)
	armMemory   = regexp.MustCompile(`^\[(\w+)(?:,(?:#?:lo12:(.+)|#?(-?[0-9]\w*)|(-?)(\w+)(?:,(lsl|asl|[su]xt[wx])#?([0-9]*))?))?\]$`)
)

// arm reads the syntax of ARM and arm64: a constant, a register, or [base, offset or index, extension].
func (p parser) arm(text string) (loc.Location, error) {
	if m := armConstant.FindStringSubmatch(text); m != nil {
		value, _, err := p.sum(m[1])
		return loc.Value(value, 64), err
	}
	if strings.HasPrefix(text, ".L") {
		return loc.Location{}, fmt.Errorf("it lies at a label that the assembler did not keep")
	}
	m := armMemory.FindStringSubmatch(text)
	if m == nil {
		return p.register(text)
	}
	base, err := p.registerValue(m[1])
	if err != nil {
		return loc.Location{}, err
	}
	var offset plan.Expr
	switch low12, index, extension := m[2], m[5], m[6]; {
	case low12 != "": // the base holds the symbol's page
		if strings.HasPrefix(low12, ".LANCHOR") {
			return loc.Location{}, fmt.Errorf("it lies at a label that the assembler did not keep; build with -fno-section-anchors")
		}
		offset, _, err = p.sum(low12)
		return loc.Memory(offset), err
	case index == "":
		offset, _, err = p.sum(m[3])
	default:
		if offset, err = p.registerValue(index); err != nil {
			break
		}
		if strings.HasSuffix(extension, "w") || p.cpu.WordSize == 4 {
			offset = plan.Bits(offset, 0, 32, extension != "uxtw")
		}
		shift, _ := strconv.Atoi(m[7])
		if offset = plan.Combine(plan.Shl, offset, plan.Const(shift)); m[4] == "-" {
			offset = plan.Combine(plan.Sub, plan.Const(0), offset)
		}
	}
	if err != nil {
		return loc.Location{}, err
	}
	return loc.Memory(plan.Combine(plan.Add, base, offset)), nil
}
