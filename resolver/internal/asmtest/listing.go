package asmtest

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// listing is a parsed listing.
type listing struct {
	target    string
	linkFlags []string
	text      strings.Builder
	labels    []string
	units     []*unit

	// symbol names the function being read. open holds its DIE and those of the inlined calls being read.
	symbol string
	open   []*die
	// stmt is the position of the last row, if that was an is_stmt row and no instruction has followed.
	stmt string
	// positions counts the labels that here has made.
	positions int
}

var (
	separator  = regexp.MustCompile(`[;\n]`)
	definition = regexp.MustCompile(`^([A-Z]):\s*`)
	reference  = regexp.MustCompile(`\b[A-Z]\b`)
)

func parse(text string) (*listing, error) {
	l := &listing{target: "x86_64-linux-gnu"}
	for _, statement := range separator.Split(text+"; func ext local; ret; func ext2 local; ret", -1) {
		statement = strings.TrimSpace(statement)
		if m := definition.FindStringSubmatch(statement); m != nil {
			l.labels, statement = append(l.labels, m[1]), statement[len(m[0]):]
			fmt.Fprintf(&l.text, ".L%s:\n", m[1])
		}
		if statement == "" {
			continue
		}
		if err := l.add(statement); err != nil {
			return nil, fmt.Errorf("in %q: %w", statement, err)
		}
	}
	l.endFunction()
	return l, nil
}

func (l *listing) add(statement string) error {
	words := strings.Fields(statement)
	switch args := words[1:]; words[0] {
	case "arm":
		l.target = "arm-linux-gnueabihf"
		l.text.WriteString(".macro ret; bx lr; .endm\n")
	case "link":
		l.linkFlags = append(l.linkFlags, args...)
	case "unit":
		l.endFunction()
		u, err := newUnit(strings.Join(args, " "), l.here())
		l.units = append(l.units, u)
		return err
	case "func":
		return l.beginFunction(args[0], args[1:])
	case "decl":
		return l.unit().describe(&die{tag: dwarf.TagSubprogram}, args[0], args[1:])
	case "inline":
		return l.beginInlined(args[0], args[1], args[2:])
	case "end":
		l.endRange()
	case "stmt", "loc":
		l.row(args[0], words[0] == "stmt")
	case "body":
		l.unit().endPrologue()
	default:
		if l.stmt != "" && l.unit().hasFrontiers() {
			l.row(l.stmt, false)
		}
		if len(l.units) > 0 && statement[0] != '.' {
			l.unit().advanced = true
		}
		l.stmt = ""
		l.text.WriteString(reference.ReplaceAllString(statement, ".L$0") + "\n")
	}
	return nil
}

func (l *listing) unit() *unit { return l.units[len(l.units)-1] }

// here returns a new label for the current address.
func (l *listing) here() string {
	l.positions++
	label := fmt.Sprintf(".Lat%d", l.positions)
	l.text.WriteString(label + ":\n")
	return label
}

func (l *listing) row(position string, isStmt bool) {
	l.unit().addRow(l.here(), position, isStmt)
	l.stmt = ""
	if isStmt {
		l.stmt = position
	}
}

func (l *listing) beginFunction(symbol string, options []string) error {
	l.endFunction()
	kind := "function"
	if slices.Contains(options, "ifunc") {
		kind = "gnu_indirect_function"
	}
	if !slices.Contains(options, "local") {
		fmt.Fprintf(&l.text, ".globl %s\n", symbol)
	}
	fmt.Fprintf(&l.text, ".type %s, %%%s\n%[1]s:\n.cfi_startproc\n", symbol, kind)
	l.symbol = symbol
	options = slices.DeleteFunc(options, func(o string) bool { return o == "local" || o == "ifunc" })
	if len(options) == 0 {
		return nil
	}
	d := &die{tag: dwarf.TagSubprogram, ranges: []string{l.here()}}
	l.open = []*die{d}
	if err := l.unit().describe(d, symbol, options); err != nil {
		return err
	}
	l.row(d.line+":1", true)
	return nil
}

func (l *listing) beginInlined(name, line string, options []string) error {
	if len(l.open) == 0 {
		return errors.New("the function has no debug information")
	}
	caller, key := l.open[len(l.open)-1], name+" "+line
	i := slices.IndexFunc(caller.children, func(d *die) bool { return d.call == key })
	if i < 0 {
		i = len(caller.children)
		caller.children = append(caller.children, &die{tag: dwarf.TagInlinedSubroutine, call: key})
		line, _, _ = strings.Cut(line, ":") // a column only tells two calls on a line apart
		options = append(options, "of="+name, "called="+line)
	}
	call := caller.children[i]
	call.ranges, l.open = append(call.ranges, l.here()), append(l.open, call)
	return l.unit().describe(call, name, options)
}

func (l *listing) endRange() {
	d := l.open[len(l.open)-1]
	d.ranges, l.open = append(d.ranges, l.here()), l.open[:len(l.open)-1]
}

func (l *listing) endFunction() {
	if len(l.open) > 0 {
		l.endRange()
		l.unit().high = l.here()
	}
	if l.symbol != "" {
		fmt.Fprintf(&l.text, ".cfi_endproc\n.size %s, .-%[1]s\n", l.symbol)
	}
	l.symbol, l.stmt = "", ""
}

// assembly returns the assembler's input, for a program that is built in dir.
func (l *listing) assembly(dir string) string {
	w := &writer{addressSize: 8}
	if strings.HasPrefix(l.target, "arm") {
		w.addressSize = 4
	}
	w.emit(".text", "%s", l.text.String())
	for _, label := range l.labels {
		w.emit(".labels", ".long .L%s", label)
	}
	for _, u := range l.units {
		w.unit(u, dir)
	}
	return w.String()
}
