package signatures

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"probescript/test/toolchain"
)

type goGenerator struct{}

func (goGenerator) build(_ toolchain.Toolchain, optimized bool) string {
	if optimized {
		return "go build -o t t.go"
	}
	return "go build -gcflags='-N -l' -o t t.go"
}

// goValue is a literal, with its type.
type goValue struct {
	typ, literal string
	scalars      []goScalar
	hasFloat     bool
}

// goScalar is a part of a value: its keys in Lua, and a Go expression in which @ stands for the value.
type goScalar struct{ keys, expr string }

// hold adds the scalars of a part, which a key and an expression select.
func (v *goValue) hold(part goValue, key, expr string) {
	for _, s := range part.scalars {
		v.scalars = append(v.scalars, goScalar{"." + key + s.keys, strings.ReplaceAll(s.expr, "@", expr)})
	}
	v.hasFloat = v.hasFloat || part.hasFloat
}

// goWriter writes one program. Types come from shapes, and values from the embedded source, so a type can be repeated.
type goWriter struct {
	*rand.Rand
	generics bool
	text     strings.Builder
}

func (w *goWriter) printf(format string, args ...any) { fmt.Fprintf(&w.text, format, args...) }

const goPrelude = `package main

import "fmt"

var (
	kept  interface{}
	never bool
	count int
)

//go:noinline
func work() { count++ }

// grow makes the stack move.
//go:noinline
func grow(depth int) int {
	var pad [128]int
	if depth > 0 {
		pad[depth] = grow(depth - 1)
	}
	return pad[depth]
}

func alone(f func()) {
	done := make(chan bool)
	go func() { f(); done <- true }()
	<-done
}

func record(name, path string, v interface{}) { fmt.Println(name, path, v) }
`

func (goGenerator) generate(r *rand.Rand, n int, tc toolchain.Toolchain) program {
	w := &goWriter{Rand: r, generics: tc.Version != "1.16"}
	w.text.WriteString(goPrelude)
	var p program
	for i := range n {
		p.functions = append(p.functions, w.function(fmt.Sprint("f", i)))
	}
	w.printf("\nfunc main() {\n")
	for _, f := range p.functions {
		w.printf("\talone(call_%s)\n", f.name)
	}
	w.printf("}\n")
	p.files = map[string]string{"t.go": w.text.String()}
	return p
}

func (w *goWriter) scalar(shape *rand.Rand) goValue {
	whole := []goScalar{{"", "@"}}
	switch kind := shape.IntN(16); kind {
	case 0:
		return goValue{"bool", fmt.Sprint(w.IntN(2) == 0), whole, false}
	case 1, 2:
		return goValue{fmt.Sprint("float", 32*kind), fmt.Sprint(float64(w.IntN(4000)-2000) / 4), whole, true}
	case 3:
		return goValue{fmt.Sprint("complex", 64<<shape.IntN(2)), fmt.Sprintf("complex(%d, %d.5)", w.IntN(99), w.IntN(99)), []goScalar{{".real", "real(@)"}, {".imag", "imag(@)"}}, true}
	case 4, 5:
		return goValue{"string", fmt.Sprintf(`"s%d"`, w.Uint32()>>w.IntN(32)), whole, false}
	case 6:
		return goValue{"[]int16", fmt.Sprintf("[]int16{%d, %d}", w.IntN(999), w.IntN(999)), []goScalar{{".1", "@[0]"}, {".2", "@[1]"}}, false}
	case 7:
		return goValue{"interface{}", fmt.Sprintf("uint32(%d)", w.Uint32()), []goScalar{{".type", `fmt.Sprintf("%T", @)`}, {".value", "@"}}, false}
	case 8:
		return goValue{typ: []string{"*int", "func()", "map[int]int", "chan int"}[shape.IntN(4)], literal: "nil"}
	}
	bits := 8 << shape.IntN(4)
	if shape.IntN(2) == 0 {
		return goValue{fmt.Sprint("uint", bits), fmt.Sprint(w.Uint64() >> (64 - bits)), whole, false}
	}
	return goValue{fmt.Sprint("int", bits), fmt.Sprint(int64(w.Uint64()) >> (64 - bits)), whole, false}
}

var goAggregate = regexp.MustCompile(`^(struct|\[\d)`)

func (w *goWriter) value(shape *rand.Rand, depth int) goValue {
	var v goValue
	var fields, literals []string
	switch kind := shape.IntN(10); {
	case depth == 0 || kind > 3:
		return w.scalar(shape)
	case kind == 0:
		count, seed := shape.IntN(4), shape.Uint64()
		elem := func() goValue { return w.value(rand.New(rand.NewPCG(seed, 0)), depth-1) }
		if count == 1 && !w.generics && goAggregate.MatchString(elem().typ) {
			count = 2 // Go 1.16 crashes on many a call that returns an array of one aggregate
		}
		v.typ = fmt.Sprintf("[%d]%s", count, elem().typ)
		for i := range count {
			part := elem()
			v.hold(part, fmt.Sprint(i+1), fmt.Sprintf("@[%d]", i))
			literals = append(literals, part.literal)
		}
	default:
		for i := range shape.IntN(2 + 2*depth) {
			part, name := w.value(shape, depth-1), fmt.Sprint("m", i)
			if shape.IntN(12) == 0 {
				name = "_"
			} else {
				v.hold(part, name, "@."+name)
				literals = append(literals, name+": "+part.literal)
			}
			fields = append(fields, name+" "+part.typ)
		}
		v.typ = "struct{" + strings.Join(fields, "; ") + "}"
	}
	v.literal = v.typ + "{" + strings.Join(literals, ", ") + "}"
	return v
}

// goFunction is a function that is being written.
type goFunction struct {
	function
	// params and results are as it declares them, and body has its statements.
	params, results, body []string
	// args are what its caller passes, got the variables in which that takes the results, and records prints both.
	args, got, records []string
}

func (f *goFunction) record(path, variable string, v goValue) {
	for _, s := range v.scalars {
		f.records = append(f.records, fmt.Sprintf("record(%q, %q, %s)", f.name, path+s.keys, strings.ReplaceAll(s.expr, "@", variable)))
	}
	name, _, _ := strings.Cut(path, ".")
	f.vector[name] = f.vector[name] || v.hasFloat
}

// parameter adds one that is named, blank, or if name is empty unnamed.
func (w *goWriter) parameter(f *goFunction, name string, v goValue) {
	global := fmt.Sprintf("%s_a%d", f.name, len(f.args))
	w.printf("var %s, %[1]s_copy %s = %s, %[3]s\n", global, v.typ, v.literal)
	f.params, f.args = append(f.params, strings.TrimSpace(name+" "+v.typ)), append(f.args, global)
	if name == "" || name == "_" {
		return
	}
	f.record(name, global, v)
	switch w.IntN(10) {
	case 0: // unused
	case 1:
		f.body = append(f.body, "kept = &"+name)
	case 2: // only a part is used
		if v.typ == "string" || v.typ == "[]int16" {
			f.body = append(f.body, "count += len("+name+")")
		} else if v.scalars != nil {
			f.body = append(f.body, "kept = "+strings.ReplaceAll(v.scalars[len(v.scalars)-1].expr, "@", name))
		}
	default:
		f.body = append(f.body, global+"_copy = "+name)
	}
}

func (w *goWriter) results(f *goFunction) {
	count, named := []int{0, 1, 1, 1, 2, 2, 3, 6}[w.IntN(8)], w.IntN(2) == 0
	var returned []string
	for i := range count {
		v, global, name, path := w.value(w.Rand, 2), fmt.Sprintf("%s_r%d", f.name, i), "", "retval"
		w.printf("var %s %s = %s\n", global, v.typ, v.literal)
		if named {
			name = []string{"_", fmt.Sprint("r", i), fmt.Sprint("r", i)}[w.IntN(3)]
		}
		if len(name) > 1 && w.IntN(8) == 0 {
			f.body = append(f.body, "kept = &"+name)
		}
		if count > 1 {
			path += fmt.Sprint(".", i+1)
		}
		f.results, f.got, returned = append(f.results, strings.TrimSpace(name+" "+v.typ)), append(f.got, global+"_got"), append(returned, global)
		w.printf("var %s_got %s\n", global, v.typ)
		f.record(path, global+"_got", v)
	}
	f.body = append(f.body, "return "+strings.Join(returned, ", "))
}

// The kinds of functions. An inlinable one has an abstract DIE, and is called through a variable.
const (
	goPlain = iota
	goMethod
	goPointerMethod
	goClosure
	goInlinable
	goGeneric
	goKinds
)

func (w *goWriter) function(name string) function {
	f := &goFunction{function: function{name: name, spec: "t:main." + name, vector: map[string]bool{}}}
	kind, unnamed := w.IntN(goKinds), w.IntN(20) == 0
	w.printf("\n")
	switch kind {
	case goMethod, goPointerMethod:
		v := goValue{typ: "T" + name}
		part := w.value(w.Rand, 1)
		w.printf("type %s struct{ m %s }\n", v.typ, part.typ)
		if v.literal = v.typ + "{" + part.literal + "}"; kind == goMethod {
			v.hold(part, "m", "@.m")
			f.spec = "t:main." + v.typ + "." + name
		} else {
			v.typ, v.literal, f.spec = "*"+v.typ, "&"+v.literal, "t:main.(*"+v.typ+")."+name
		}
		w.parameter(f, []string{"", "a0", "a0"}[w.IntN(3)], v)
	case goClosure:
		f.spec += ".func1"
	}
	for range w.IntN(4) + w.IntN(7) {
		param := fmt.Sprint("a", len(f.args))
		if unnamed {
			param = ""
		} else if w.IntN(8) == 0 {
			param = "_"
		}
		w.parameter(f, param, w.value(w.Rand, 2))
	}
	if kind != goInlinable {
		f.body = slices.Insert(f.body, w.IntN(len(f.body)+1), []string{"", "work()", "grow(100)", "defer work()"}[w.IntN(4)])
	}
	w.results(f)
	w.declare(f, kind)
	return f.function
}

// declare writes the function, and one that calls it and records the values.
func (w *goWriter) declare(f *goFunction, kind int) {
	signature := func(params []string) string {
		return "(" + strings.Join(params, ", ") + ") (" + strings.Join(f.results, ", ") + ")"
	}
	callee, body := f.name, " {\n\t"+strings.Join(f.body, "\n\t")+"\n}"
	switch {
	case kind == goMethod, kind == goPointerMethod:
		f.declaration = "func (" + f.params[0] + ") " + f.name + signature(f.params[1:])
		callee, f.args = f.args[0]+"."+f.name, f.args[1:]
	case kind == goClosure:
		f.declaration = fmt.Sprintf("func %s(n int) func%s { return func%[2]s", f.name, signature(f.params))
		callee, body = f.name+"(1)", " {\n\tcount += n"+body[2:]+"}"
	case kind == goGeneric && w.generics:
		f.declaration, callee = "func "+f.name+"[T any]"+signature(f.params), f.name+"[int]"
	default:
		f.declaration = "func " + f.name + signature(f.params)
	}
	args := "(" + strings.Join(f.args, ", ") + ")"
	if kind == goInlinable {
		callee += "_value"
		w.printf("var %s = %s\nfunc init() { if never { %[2]s%s } }\n", callee, f.name, args)
	} else {
		w.printf("//go:noinline\n")
	}
	if f.got != nil {
		callee = strings.Join(f.got, ", ") + " = " + callee
	}
	w.printf("%s%s\nfunc call_%s() {\n\t%s%s\n\t%s\n}\n", f.declaration, body, f.name, callee, args, strings.Join(f.records, "\n\t"))
}
