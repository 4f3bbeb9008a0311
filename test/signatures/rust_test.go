package signatures

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"probescript/test/toolchain"
)

type rustGenerator struct{}

func (rustGenerator) build(_ toolchain.Toolchain, optimized bool) string {
	if optimized {
		return "rustc --edition 2021 -g -C opt-level=2 -o t t.rs"
	}
	return "rustc --edition 2021 -g -o t t.rs"
}

const rustPrelude = `#![allow(warnings)]
use std::{error::Error, fmt::Display, hint::black_box, num::NonZeroU32};

#[inline(never)] fn show(path: &str, key: &str, v: &dyn Display) { println!("{path}{key} {v}") }
#[inline(never)] fn part(path: &str, key: &dyn Display, v: &dyn Record) { v.record(&format!("{path}.{key}")) }

trait Record { fn record(&self, _: &str) {} }
macro_rules! scalars { ($($t:ty)*) => { $(impl Record for $t { fn record(&self, p: &str) { show(p, "", self) } })* } }
scalars!(bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 &str String NonZeroU32);
impl Record for () {}
impl Record for Box<dyn Error> {}
impl Record for &u32 { fn record(&self, p: &str) { show(p, "", self) } }
impl Record for Box<i64> { fn record(&self, p: &str) { show(p, "", self) } }
impl Record for &[u16] { fn record(&self, p: &str) { for (i, v) in self.iter().enumerate() { part(p, &(i + 1), v) } } }
impl<T: Record, const N: usize> Record for [T; N] {
    fn record(&self, p: &str) { for (i, v) in self.iter().enumerate() { part(p, &(i + 1), v) } }
}
impl<A: Record, B: Record> Record for (A, B) { fn record(&self, p: &str) { part(p, &1, &self.0); part(p, &2, &self.1) } }
impl<A: Record, B: Record, C: Record> Record for (A, B, C) {
    fn record(&self, p: &str) { part(p, &1, &self.0); part(p, &2, &self.1); part(p, &3, &self.2) }
}
impl<T: Record> Record for Option<T> {
    fn record(&self, p: &str) {
        match self { None => show(p, "", &"None"), Some(v) => { show(p, ".variant", &"Some"); part(p, &1, v) } }
    }
}
impl<T: Record, E: Record> Record for Result<T, E> {
    fn record(&self, p: &str) {
        match self {
            Ok(v) => { show(p, ".variant", &"Ok"); part(p, &1, v) }
            Err(e) => { show(p, ".variant", &"Err"); part(p, &1, e) }
        }
    }
}
`

// rustType is a type, and a source of its literals.
type rustType struct {
	name     string
	literal  func() string
	hasFloat bool
}

// rustWriter writes one program.
type rustWriter struct {
	*rand.Rand
	types int
	// isOld says that rustc miscompiles an extern "C" call that passes an over-aligned struct, and isC that this is one.
	isOld, isC bool
	text       strings.Builder
}

func (w *rustWriter) printf(format string, args ...any) { fmt.Fprintf(&w.text, format, args...) }

func (w *rustWriter) oneOf(choices ...string) string { return choices[w.IntN(len(choices))] }

func (rustGenerator) generate(r *rand.Rand, n int, tc toolchain.Toolchain) program {
	w := &rustWriter{Rand: r, isOld: tc.Version == "1.70"}
	w.text.WriteString(rustPrelude)
	var p program
	for i := range n {
		p.functions = append(p.functions, w.function(fmt.Sprint("f", i)))
	}
	w.printf("\nfn main() {\n")
	for _, f := range p.functions {
		w.printf("    call_%s();\n", f.name)
	}
	w.printf("}\n")
	p.files = map[string]string{"t.rs": w.text.String()}
	return p
}

// number returns a type that is Copy, and so may lie in a packed struct.
func (w *rustWriter) number() rustType {
	bits := []int{8, 8, 16, 16, 32, 32, 32, 64, 64, 64, 128}[w.IntN(11)]
	shift := 64 - min(bits, 64) // Lua has no room for more
	switch w.IntN(8) {
	case 0:
		return rustType{"bool", func() string { return w.oneOf("true", "false") }, false}
	case 1:
		return rustType{w.oneOf("f32", "f64"), func() string { return fmt.Sprintf("%.2f", float64(w.IntN(4000)-2000)/4) }, true}
	case 2, 3, 4:
		return rustType{fmt.Sprint("i", bits), func() string { return fmt.Sprint(int64(w.Uint64()) >> shift) }, false}
	}
	return rustType{fmt.Sprint("u", bits), func() string { return fmt.Sprint(w.Uint64() >> shift) }, false}
}

func (w *rustWriter) scalar() rustType {
	others := []struct{ name, format string }{
		{"&'static str", `"s%d"`}, {"String", `String::from("s%d")`}, {"&'static [u16]", "&[%d, 7][..]"}, {"&'static u32", "&%d"},
		{"Box<i64>", "Box::new(%d)"}, {"NonZeroU32", "NonZeroU32::new(%d).unwrap()"},
	}
	if i := w.IntN(4 * len(others)); i < len(others) {
		return rustType{others[i].name, func() string { return fmt.Sprintf(others[i].format, 1+w.IntN(60000)) }, false}
	}
	return w.number()
}

// rustList is the types of a tuple's, a struct's or a variant's fields.
type rustList []rustType

func (l rustList) join(each func(i int, t rustType) string) string {
	var b strings.Builder
	for i, t := range l {
		b.WriteString(each(i, t))
	}
	return b.String()
}

func (l rustList) names() string {
	return l.join(func(_ int, t rustType) string { return t.name + ", " })
}

func (l rustList) literals() string {
	return l.join(func(_ int, t rustType) string { return t.literal() + ", " })
}

// holder returns a type that has these parts.
func (l rustList) holder(name string, literal func() string) rustType {
	t := rustType{name: name, literal: literal}
	for _, part := range l {
		t.hasFloat = t.hasFloat || part.hasFloat
	}
	return t
}

func (w *rustWriter) list(n, depth int) rustList {
	l := make(rustList, n)
	for i := range l {
		l[i] = w.typ(depth)
	}
	return l
}

func (w *rustWriter) typ(depth int) rustType {
	switch kind := w.IntN(20 - 3*depth); {
	case depth == 0 || kind > 9:
		return w.scalar()
	case kind == 0:
		l := w.list(2+w.IntN(2), depth-1)
		return l.holder("("+l.names()+")", func() string { return "(" + l.literals() + ")" })
	case kind == 1:
		elem, l := w.typ(depth-1), rustList{}
		for range w.IntN(4) {
			l = append(l, elem)
		}
		return l.holder(fmt.Sprintf("[%s; %d]", elem.name, len(l)), func() string { return "[" + l.literals() + "]" })
	case kind <= 3:
		l := w.list(1, depth-1)
		return l.holder("Option<"+l[0].name+">", func() string { some := "Some(" + l.literals() + ")"; return w.oneOf("None", some, some) })
	case kind == 4:
		l := w.list(2, depth-1)
		if w.IntN(2) == 0 {
			l[1] = rustType{"Box<dyn Error>", func() string { return `"no".into()` }, false}
		}
		if w.IntN(5) == 0 {
			l[0] = rustType{"()", func() string { return "()" }, false}
		}
		return l.holder("Result<"+l.names()+">", func() string { return w.oneOf("Ok("+l[0].literal()+")", "Err("+l[1].literal()+")") })
	case kind == 5:
		return w.enum(depth)
	}
	return w.structure(depth)
}

func (w *rustWriter) newName() string {
	w.types++
	return fmt.Sprint("T", w.types)
}

func (w *rustWriter) structure(depth int) rustType {
	repr := w.oneOf("", "", "", "", "C", "C", "packed", "C, packed(2)", "align(8)", "align(16)", "align(32)")
	if w.isOld && w.isC && strings.HasPrefix(repr, "align") {
		repr = "C"
	}
	l := make(rustList, []int{0, 1, 1, 2, 2, 2, 3, 3, 4}[w.IntN(9)])
	field := "&self.m%d"
	for i := range l {
		if strings.Contains(repr, "packed") {
			l[i], field = w.number(), "&{ self.m%d }"
		} else {
			l[i] = w.typ(depth - 1)
		}
	}
	name := w.newName()
	if repr != "" {
		w.printf("#[repr(%s)] ", repr)
	}
	w.printf("pub struct %s { %s}\n", name, l.join(func(i int, t rustType) string { return fmt.Sprintf("m%d: %s, ", i, t.name) }))
	w.printf("impl Record for %s { fn record(&self, p: &str) { %s} }\n", name,
		l.join(func(i int, _ rustType) string { return fmt.Sprintf(`part(p, &"m%d", `+field+"); ", i, i) }))
	return l.holder(name, func() string {
		return name + " { " + l.join(func(i int, t rustType) string { return fmt.Sprintf("m%d: %s, ", i, t.literal()) }) + "}"
	})
}

func (w *rustWriter) enum(depth int) rustType {
	variants := make([]rustList, 2+w.IntN(3))
	var all rustList
	var declared, arms strings.Builder
	for i := range variants {
		l := w.list([]int{0, 0, 0, 1, 1, 2}[w.IntN(6)], depth-1)
		if variants[i], all = l, append(all, l...); len(l) == 0 {
			fmt.Fprintf(&declared, "V%d, ", i)
			fmt.Fprintf(&arms, `Self::V%d => show(p, "", &"V%[1]d"), `, i)
			continue
		}
		fmt.Fprintf(&declared, "V%d(%s), ", i, l.names())
		fmt.Fprintf(&arms, `Self::V%d(%s) => { show(p, ".variant", &"V%[1]d"); %[3]s} `, i,
			l.join(func(i int, _ rustType) string { return fmt.Sprintf("x%d, ", i) }),
			l.join(func(i int, _ rustType) string { return fmt.Sprintf("part(p, &%d, x%d); ", i+1, i) }))
	}
	name := w.newName()
	w.printf("%spub enum %s { %s}\n", w.oneOf("", "", "", "#[repr(u8)] ", "#[repr(C)] "), name, &declared)
	w.printf("impl Record for %s { fn record(&self, p: &str) { match self { %s} } }\n", name, &arms)
	return all.holder(name, func() string {
		i := w.IntN(len(variants))
		if len(variants[i]) == 0 {
			return fmt.Sprintf("%s::V%d", name, i)
		}
		return fmt.Sprintf("%s::V%d(%s)", name, i, variants[i].literals())
	})
}

func (w *rustWriter) function(name string) function {
	w.printf("\n")
	start, abi := w.text.Len(), w.oneOf("", "", "", `extern "C" `)
	w.isC = abi != ""
	params, result := w.list(w.IntN(3)+w.IntN(4), 1+w.IntN(2)), w.typ(1+w.IntN(2))
	f := function{name: name, spec: "t:t::" + name, vector: map[string]bool{"retval": result.hasFloat}}
	for i, t := range params {
		f.vector[fmt.Sprint("a", i)] = t.hasFloat
	}
	w.printf("#[inline(never)] %sfn %s(%s) -> %s {\n    black_box(%[2]q); %[5]s\n    %s\n}\n",
		w.oneOf("", "", "", "#[no_mangle] pub ")+abi, name,
		params.join(func(i int, t rustType) string { return fmt.Sprintf("a%d: %s, ", i, t.name) }), result.name,
		params.join(func(i int, _ rustType) string { return fmt.Sprintf("black_box(%sa%d); ", w.oneOf("", "", "&"), i) }),
		fmt.Sprintf(w.oneOf("black_box(%s)", "black_box(%s)", "black_box(%s)", "%s"), result.literal()))
	f.declaration = w.text.String()[start:]
	callee := name
	if w.IntN(6) == 0 {
		callee = fmt.Sprintf("black_box(&(%s as %sfn(%s) -> %s))", name, abi, params.names(), result.name)
	}
	w.printf("#[inline(never)] fn call_%s() {\n%s    %s(%s).record(\"%[1]s retval\");\n}\n", name,
		params.join(func(i int, t rustType) string {
			return fmt.Sprintf("    let a%d: %s = %s; a%[1]d.record(\"%[4]s a%[1]d\");\n", i, t.name, t.literal(), name)
		}), callee, params.join(func(i int, _ rustType) string { return fmt.Sprintf("black_box(a%d), ", i) }))
	return f
}
