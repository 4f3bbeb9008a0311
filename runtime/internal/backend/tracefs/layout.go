package tracefs

import (
	"cmp"
	"fmt"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/fetcharg"
	"probescript/internal/plan"
)

// What one probe may fetch. Each leaves room for the arguments that its batch adds.
const (
	maxArgs  = 128 - ownArgs // MAX_TRACE_ARGS
	maxText  = 2400          // of a command of 4096 bytes
	maxFixed = 1920          // bytes in an entry, strings aside; older kernels take 2048 in all
	maxArray = 64 * 8        // MAX_ARRAY_LEN words
)

// page is the least unit in which memory is readable or not.
const page = 4096

const stringType = "string"

// arg is one fetch argument.
type arg struct {
	// text is the argument without its name, and typ is its type.
	text, typ string
	size      int
	// witness marks a string that is fetched only to learn whether it can be.
	witness bool
}

// piece is a range of memory, or a string, that an argument copies.
type piece struct {
	arg int
	// size is 0 for a string. unit is how many bytes the kernel reads at once.
	size, unit int
	// Its address is offset plus the value of the piece pointer, or else of the argument register; none is -1.
	pointer, register int
	offset            int64
	chain             fetcharg.Chain
	// onStack says that it lies at the stack pointer, and fragile that a pointer which lies elsewhere leads to it.
	onStack, fragile bool
	// whole says that all of it is wanted at each hit, and proofs are for the zeros of a uprobe's: see zero.go.
	whole  bool
	proofs []proof
	// cluster is nil if there are no witnesses for it.
	cluster *cluster
}

// cluster is the pieces whose last bytes lie within a page's length of each other, behind one pointer. A string that
// fails has length 0, where an empty one has 1. So a string at each end of the cluster tells which of its pages cannot be
// read; and on the stack, which stays as it is, which can. Two serve all, because each takes room up to the next NUL.
type cluster struct {
	pointer, register int
	ends              [2]witness
}

// witness is a string at the last byte that is wanted of a piece, where integers and pointers tend to have a NUL.
// That of a kprobe is of its first or its last word: see kernelWitness.
type witness struct {
	chain fetcharg.Chain
	piece int
	arg   int
	// early is the argument of a kprobe's that asks the same before the values are fetched, or -1.
	early int
}

// layout is what is fetched at one instruction. It is a guess at what the plans will ask for: a hit finds memory by
// its address, so a wrong guess costs a value, but cannot falsify one.
type layout struct {
	at        *plan.Point
	args      []arg
	registers map[arch.Reg]int // to their arguments
	pieces    []piece
	clusters  []*cluster
	stack     int
	callers   bool
	// control is the argument of that name, which a kprobe has if it reads memory.
	control int
	// shallow forbids reads behind a pointer, and indirect says that there are some. See userfaultfd.go.
	shallow, indirect bool
	// strings says that another string may be fetched as one, and not as an array.
	strings bool
	// scrubbed says that it needs scrubbers, and code is then the argument that shows their filler. See scrub.go.
	scrubbed bool
	code     int
	canary   uint32
	// proving says that the room for proofs may be spent.
	proving bool

	byText             map[string]int // pieces, by their argument
	count, text, fixed int            // what is spent of the limits
}

func newLayout(at *plan.Point) *layout {
	l := &layout{at: at, registers: map[arch.Reg]int{}, byText: map[string]int{}, strings: at.Source.InKernel() || mayFetchStrings()}
	if at.Source.InKernel() {
		l.spend(arg{text: control, size: 4}, 1)
	}
	return l
}

// spend takes room for count arguments like a, if there is so much.
func (l *layout) spend(a arg, count int) bool {
	const nameAndSpace = 6
	text, fixed := count*(len(a.text)+nameAndSpace), count*a.size
	roomForArgs, roomForText := maxArgs, maxText
	if !l.proving && !l.at.Source.InKernel() {
		roomForArgs, roomForText = maxArgs-proofArgs, maxText-proofText
	}
	if l.count+count > roomForArgs || l.text+text > roomForText || l.fixed+fixed > maxFixed {
		return false
	}
	l.count, l.text, l.fixed = l.count+count, l.text+text, l.fixed+fixed
	return true
}

func (l *layout) add(a arg) int {
	l.args = append(l.args, a)
	return len(l.args) - 1
}

// register fetches r, and returns its argument.
func (l *layout) register(r arch.Reg) (int, bool) {
	if i, ok := l.registers[r]; ok {
		return i, true
	}
	a := arg{text: l.at.CPU.RegName(r) + ":u64", typ: "u64", size: 8}
	if isTracepoint(l.at.Source) || !l.at.CPU.KernelShows(r) || !l.spend(a, 1) {
		return 0, false
	}
	l.registers[r] = l.add(a)
	return l.registers[r], true
}

// wordsArg returns an argument, without its text, for a multiple of 8 bytes.
func wordsArg(size int) arg {
	if size == 8 {
		return arg{typ: "u64", size: size}
	}
	return arg{typ: fmt.Sprintf("u64[%d]", size/8), size: size}
}

// memory fetches size bytes at a chain, or a string if size is 0, with every pointer on the way. It returns the piece.
func (l *layout) memory(chain fetcharg.Chain, size int, witnessed bool) (int, bool) {
	indirect := behindPointer(chain, l.at)
	if indirect && l.shallow {
		return 0, false
	}
	a, p := arg{typ: fmt.Sprint("u", 8*size), size: size}, piece{size: size, unit: size, offset: chain.Offset(), chain: chain}
	switch size {
	case 0:
		a.typ, a.size = stringType, 4
	case 1, 2, 4, 8:
	default:
		p.size, p.unit = (size+7)&^7, 8
		a = wordsArg(p.size)
	}
	var ok bool
	if a.text, ok = chain.Arg(l.at, a.typ); !ok {
		return 0, false
	}
	i, known := l.byText[a.text]
	if !known {
		if !l.base(chain, &p) || p.fragile && !l.scrub() || !l.spend(a, 1) {
			return 0, false
		}
		i, p.arg = len(l.pieces), l.add(a)
		l.pieces, l.byText[a.text] = append(l.pieces, p), i
		l.indirect = l.indirect || indirect
	}
	l.pieces[i].whole = l.pieces[i].whole || witnessed
	switch {
	case l.pieces[i].cluster != nil:
	case l.at.Source.InKernel() && size > 0:
		return i, l.witness(i, chain, chain.Plus(int64(size-witnessSize)))
	case witnessed && l.strings:
		return i, l.witness(i, chain.Plus(int64(size-1)))
	}
	return i, true
}

// base fetches what the last offset of a chain is added to.
func (l *layout) base(chain fetcharg.Chain, p *piece) (ok bool) {
	p.pointer, p.register = -1, -1
	if depth := len(chain.Offsets) - 1; depth > 0 {
		chain.Offsets = chain.Offsets[:depth]
		p.pointer, ok = l.memory(chain, fetcharg.PointerSize(l.at.CPU), true)
		p.fragile = ok && !l.at.Source.InKernel() && p.size > 0 && !l.pieces[p.pointer].onStack
		return ok
	}
	if r, isReg := chain.Base.(plan.Reg); isReg {
		p.onStack = arch.Reg(r) == l.at.CPU.SP
		p.register, ok = l.register(arch.Reg(r))
		return ok
	}
	return true
}

// witnessText spells the witness of a chain.
func (l *layout) witnessText(chain fetcharg.Chain) (string, bool) {
	if l.at.Source.InKernel() {
		return kernelWitness(chain, l.at)
	}
	return chain.Arg(l.at, stringType)
}

// witness puts piece i, which wants witnesses at these chains, into a cluster.
func (l *layout) witness(i int, chains ...fetcharg.Chain) bool {
	var text string
	var own []witness
	for _, chain := range chains {
		var ok bool
		if text, ok = l.witnessText(chain); !ok {
			return false
		}
		own = append(own, witness{chain: chain, piece: i})
	}
	p := &l.pieces[i]
	for _, c := range l.clusters {
		ends := outermost(append(c.ends[:], own...))
		if c.pointer == p.pointer && c.register == p.register && uint64(ends[1].chain.Offset()-ends[0].chain.Offset()) <= page {
			c.ends, p.cluster = ends, c
			return true
		}
	}
	const moreDigits = "0000" // that an end may come to have
	count := 2
	if l.at.Source.InKernel() {
		count++ // an early one
	}
	if !l.spend(arg{text: text + moreDigits, size: 4}, count) {
		return false
	}
	p.cluster = &cluster{p.pointer, p.register, outermost(own)}
	l.clusters = append(l.clusters, p.cluster)
	return true
}

func outermost(all []witness) [2]witness {
	byOffset := func(a, b witness) int { return cmp.Compare(a.chain.Offset(), b.chain.Offset()) }
	return [2]witness{slices.MinFunc(all, byOffset), slices.MaxFunc(all, byOffset)}
}

// finish adds the witnesses, now that the ends of the clusters are known.
func (l *layout) finish() {
	if l.at.Source.InKernel() && len(l.pieces) > 0 {
		l.control = l.add(arg{text: control, typ: stringType, size: 4, witness: true})
	}
	for _, c := range l.clusters {
		for i := range c.ends {
			w := &c.ends[i]
			text, _ := l.witnessText(w.chain)
			if w.arg = slices.IndexFunc(l.args, func(a arg) bool { return a.text == text }); w.arg < 0 {
				w.arg = l.add(arg{text: text, typ: stringType, size: 4, witness: true})
			}
			early := arg{text: text, typ: earlyType, size: 4}
			if w.early = slices.Index(l.args, early); w.early < 0 && l.at.Source.InKernel() && (i == 0 || l.spend(early, 1)) {
				w.early = l.add(early)
			}
		}
	}
}
