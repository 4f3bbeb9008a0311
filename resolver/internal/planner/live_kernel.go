package planner

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/types"
)

// LiveKernelAnchor is the counterpart of sites.Anchor for a running kernel whose code cannot be read: a tracepoint, or
// an address from kallsyms. It implements capture.Scope.
type LiveKernelAnchor struct {
	CPU     *arch.CPU
	At      plan.Source
	Address addr.Link
	// Func is the name that its events report, and Why tells the user why it was chosen.
	Func, Why string
	// IsEntry says that it is a function's first instruction.
	IsEntry bool
	// Parameters are those of the function, or the fields of the tracepoint. Others are only in $vars.
	Parameters, Others []scope.Name
	// Result is nil where the prototype is not known, and Lacks then says why.
	Result *types.Type
	Lacks  string
	// Variadic says that arguments may follow the Parameters.
	Variadic bool
	// Ambiguous says that the Parameters may be those of another function of the same name, so $argN is a raw word.
	Ambiguous bool
	// Moved, if it is set, is why the calling convention cannot be trusted.
	Moved error
	// Types finds a type by its name.
	Types func(name string) (*types.Type, error)

	usedRaw bool
}

// Params returns what $params stands for.
func (p *LiveKernelAnchor) Params() []scope.Name { return p.Parameters }

// Vars returns what $vars stands for.
func (p *LiveKernelAnchor) Vars() []scope.Name { return slices.Concat(p.Parameters, p.Others) }

// WantBody does nothing: no prologue is known.
func (p *LiveKernelAnchor) WantBody() {}

// TookRaw reports whether a value without a type was asked for since the last call.
func (p *LiveKernelAnchor) TookRaw() (took bool) {
	took, p.usedRaw = p.usedRaw, false
	return took
}

func unknown(format string, args ...any) error {
	return &capture.Unknown{Message: fmt.Sprintf(format, args...)}
}

// Variable implements capture.Scope.
func (p *LiveKernelAnchor) Variable(name string) (capture.Operand, error) {
	var known []string
	for _, n := range p.Vars() {
		if known = append(known, n.Field); n.Field == name {
			return n.Value()
		}
	}
	switch {
	case p.IsTracepoint():
		return capture.Operand{}, unknown("no field %q in the tracepoint %s%s", name, p.At, suggest.Among(name, known))
	case p.Lacks != "":
		return capture.Operand{}, unknown("%q cannot be found: %s", name, p.Lacks)
	}
	return capture.Operand{}, unknown("no parameter %q in %s (other variables need the kernel's debug package)%s", name, p.Func, suggest.Among(name, known))
}

// IsTracepoint reports whether it is a tracepoint, and not an instruction.
func (p *LiveKernelAnchor) IsTracepoint() bool {
	_, is := p.At.(plan.Tracepoint)
	return is
}

// Register implements capture.Scope.
func (p *LiveKernelAnchor) Register(r arch.Reg) capture.Operand {
	x := capture.Operand{Type: types.Raw(p.CPU.WordSize), Loc: loc.Register(p.CPU, r)}
	if p.IsTracepoint() {
		x.Loc = loc.Nowhere(loc.Unsupported("a tracepoint has fields, and no registers"))
	} else if !p.CPU.KernelShows(r) {
		x.Loc = loc.Nowhere(loc.Unsupported("the kernel does not show %s to a probe", p.CPU.RegName(r)))
	}
	return x
}

// Type implements capture.Scope.
func (p *LiveKernelAnchor) Type(name string) (*types.Type, error) { return p.Types(name) }

// Special implements capture.Scope.
func (p *LiveKernelAnchor) Special(name string) (capture.Operand, error) {
	if n, err := strconv.ParseUint(strings.TrimPrefix(name, "arg"), 10, 8); err == nil && n > 0 && name[0] == 'a' {
		return p.argument(int(n) - 1)
	}
	switch {
	case name == "frame" && p.IsEntry:
		return capture.Operand{Type: types.Raw(8), Loc: loc.Value(p.cfa(), 64)}, nil
	case name == "retval" && p.IsTracepoint():
		return capture.Operand{}, errors.New(`a tracepoint has no $retval; a system call's result is the field "ret" of its sys_exit tracepoint`)
	case name == "retval":
		return capture.Operand{}, errors.New("$retval exists only at a return; add %return to the spec")
	case name == "params" || name == "vars" || name == "stack":
		return capture.Operand{}, fmt.Errorf("$%s stands alone, as a whole expression", name)
	}
	return capture.Operand{}, fmt.Errorf("there is no $%s here; there are $params, $vars, $arg1 and up, and $stack", name)
}

func (p *LiveKernelAnchor) cfa() plan.Expr {
	return plan.Plus(plan.Reg(p.CPU.SP), int64(p.CPU.ReturnAddressSize))
}

func (p *LiveKernelAnchor) argument(i int) (capture.Operand, error) {
	params := p.Parameters
	if p.Ambiguous {
		params = nil
	}
	switch {
	case i < len(params):
		return params[i].Value()
	case p.IsTracepoint() || p.Result != nil && !p.Variadic:
		return capture.Operand{}, unknown("%s has %d parameters, so no $arg%d", p.Func, len(p.Parameters), i+1)
	case !p.IsEntry:
		return capture.Operand{}, unknown("past the first instruction of %s only DWARF knows where $arg%d is; name a register", p.Func, i+1)
	}
	raw := types.Raw(p.CPU.WordSize)
	if p.Moved != nil {
		return capture.Operand{Type: raw, Loc: loc.Nowhere(p.Moved)}, nil
	}
	args := slices.Repeat([]*types.Type{raw}, i+1)
	for n, param := range params {
		x, _ := param.Value()
		args[n] = x.Type
	}
	p.usedRaw = true
	return capture.Operand{Type: raw, Loc: abi.KernelArguments(p.CPU, raw, args)[i]}, nil
}

func newLiveKernelBuilder(p *LiveKernelAnchor, r Request) (*builder, *values) {
	at := sites.Anchor{Position: scope.Position{At: p.Address}, Func: p.Func, Why: p.Why}
	b := &builder{Request: r, Site: Site{Anchor: at, Unknown: map[int]error{}}, live: p, reserved: reserved}
	return b, &values{Builder: capture.Builder{CPU: p.CPU, Limits: r.Limits}}
}

func (p *LiveKernelAnchor) point(v *values) plan.Point {
	return plan.Point{Source: p.At, CPU: p.CPU, Address: p.Address, Plan: &plan.Plan{Emit: true, Captures: v.Captures}, Fields: v.fields}
}

// BuildLiveKernel returns the site for a tracepoint or a kallsyms address.
func BuildLiveKernel(p *LiveKernelAnchor, r Request) (Site, error) {
	b, v := newLiveKernelBuilder(p, r)
	if err := b.collect(v, p, p, nil); err != nil {
		return Site{}, err
	}
	b.Points = []plan.Point{p.point(v)}
	return b.Site, b.Points[0].Plan.Check()
}

// BuildLiveKernelReturn returns the site that sees a kallsyms function return, through a kretprobe. If standalone is
// set it has a single point, as with BuildKernelReturn.
func BuildLiveKernelReturn(p *LiveKernelAnchor, r Request, standalone bool) (Site, error) {
	b, v := newLiveKernelBuilder(p, r)
	b.reserved, b.Why = reservedAtReturn, "the kernel's return probe, set at "+p.Why
	if err := b.collect(v, p, p, isAtEntry); err != nil {
		return Site{}, err
	}
	scope := &LiveKernelReturn{LiveKernelAnchor: p}
	if standalone {
		err := b.withoutEntry(v, p, scope)
		b.Points = []plan.Point{p.point(v)}
		return b.Site, err
	}
	begin, end := p.point(v), &values{Builder: capture.Builder{CPU: p.CPU, Limits: r.Limits}}
	scope.carry(end, &begin, p.cfa(), false)
	if err := b.returned(end, p, scope, &scope.entrySaver); err != nil {
		return Site{}, err
	}
	exit, sp := p.point(end), plan.Reg(p.CPU.SP) // by then the return address has been popped
	exit.Plan, exit.AtReturn, exit.Rank = exitPlan(end, sp, sp, len(scope.saves)), true, rankReturn
	if begin.Role == plan.Begins {
		exit.Role = plan.Ends
	}
	scope.saveAtEntry(begin, p.cfa())
	b.Points = []plan.Point{exit, begin}
	return b.Site, errors.Join(exit.Plan.Check(), begin.Plan.Check())
}

// LiveKernelReturn resolves names at the return of a function that is known only from kallsyms and BTF.
type LiveKernelReturn struct {
	*LiveKernelAnchor
	entrySaver
}

func (r *LiveKernelReturn) keep(x capture.Operand, err error) (capture.Operand, error) {
	if err == nil {
		x.Loc = offStack(x, r.CPU).Map(r.kept)
	}
	return x, err
}

// Variable implements capture.Scope.
func (r *LiveKernelReturn) Variable(name string) (capture.Operand, error) {
	return r.keep(r.LiveKernelAnchor.Variable(name))
}

// Special implements capture.Scope.
func (r *LiveKernelReturn) Special(name string) (capture.Operand, error) {
	var x capture.Operand
	switch {
	case name != "retval":
		return r.keep(r.LiveKernelAnchor.Special(name))
	case r.Result == nil:
		x, r.usedRaw = r.Register(r.CPU.Results[0]), r.Moved == nil
	case r.Result.Kind == types.Void || r.Result.Size == 0:
		return x, unknown("%s returns nothing, so it has no $retval", r.Func)
	default:
		x = capture.Operand{Type: r.Result, Loc: abi.Result(r.CPU, r.Result, r.kept)}
	}
	if r.Moved != nil {
		x.Loc = loc.Nowhere(r.Moved)
	}
	return x, nil
}
