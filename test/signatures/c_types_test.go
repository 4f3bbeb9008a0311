package signatures

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"probescript/test/toolchain"
)

// cType is a type of C or C++. An aggregate is made for one value, so the type says what the value holds.
type cType struct {
	name    string
	scalars []cScalar
	// size is a lower bound, in bytes.
	size int
	// floating says that some part, set or not, is a float or a vector.
	floating bool
	// constructed marks a class that has special members, or holds one that does.
	constructed      bool
	aggregate, union bool
}

// cScalar is one number in a value. Its access is a format, whose operand is the whole value.
type cScalar struct{ path, access, kind, literal string }

// within returns the scalars of a member or an element as those of the whole.
func within(scalars []cScalar, key, access string) []cScalar {
	var all []cScalar
	for _, s := range scalars {
		s.path, s.access = key+s.path, fmt.Sprintf(s.access, "%s"+access)
		all = append(all, s)
	}
	return all
}

// cSource makes up types, and collects their definitions.
type cSource struct {
	*rand.Rand
	tc          toolchain.Toolchain
	cxx         bool
	definitions strings.Builder
	names       int
}

func (s *cSource) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *cSource) oneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *cSource) fresh(prefix string) string {
	s.names++
	return prefix + strconv.Itoa(s.names)
}

// isOldClang reports whether the compiler is clang 14, which lacks _Float16 on x86 and constrained destructors.
func (s *cSource) isOldClang() bool { return s.tc.Family == toolchain.Clang && s.tc.Version == "" }

// number returns a scalar that is not zero, and fits in some bits.
func (s *cSource) number(kind string, bits int) cScalar {
	n := 1 + s.Int64N(1<<(bits-1)-1)
	if kind != "unsigned" && s.oneIn(2) {
		n = -n
	}
	if kind == "real" {
		return cScalar{access: "%s", kind: kind, literal: fmt.Sprintf("%d.25", n)}
	}
	return cScalar{access: "%s", kind: kind, literal: fmt.Sprintf("%dLL", n)}
}

// integer returns an integer type, and a value for as many of its bits as width chooses.
func (s *cSource) integer(width func(bits int) int) cType {
	i := s.IntN(4)
	kind := s.oneOf("signed", "unsigned")
	return cType{name: kind + " " + []string{"char", "short", "int", "long long"}[i], size: 1 << i, scalars: []cScalar{s.number(kind, width(8<<i))}}
}

func (s *cSource) whole() cType { return s.integer(func(bits int) int { return bits }) }

func (s *cSource) real(name string, size int) cType {
	return cType{name: name, size: size, floating: true, scalars: []cScalar{s.number("real", 8)}}
}

func (s *cSource) scalar() cType {
	switch n := s.IntN(40); {
	case n < 5:
		return s.real("float", 4)
	case n < 9:
		return s.real("double", 8)
	case n == 9:
		return s.real("long double", 16)
	case n == 10 && !s.isOldClang() && s.oneIn(2):
		return s.real("_Float16", 2)
	case n == 10:
		return s.real("__float128", 16)
	case n == 11:
		i := s.IntN(3)
		t := s.real("_Complex "+[]string{"float", "double", "long double"}[i], 8<<i)
		t.scalars = []cScalar{{".real", "__real__ %s", "real", s.number("real", 8).literal}, {".imag", "__imag__ %s", "real", s.number("real", 8).literal}}
		return t
	case n == 12:
		return s.vector()
	case n == 13:
		return cType{name: "__int128", size: 16, scalars: []cScalar{s.number("wide", 64)}}
	case n == 14:
		return cType{name: "bool", size: 1, scalars: []cScalar{{access: "%s", kind: "truth", literal: "1"}}}
	case n < 17:
		return cType{name: "void *", size: 8, scalars: []cScalar{{access: "%s", kind: "pointer", literal: s.number("unsigned", 40).literal}}}
	}
	return s.whole()
}

func (s *cSource) vector() cType {
	t, elem, kind := cType{name: s.fresh("V"), size: 8 << s.IntN(3), floating: true}, "int", "signed"
	if s.oneIn(2) {
		elem, kind = "float", "real"
	}
	fmt.Fprintf(&s.definitions, "typedef %s %s __attribute__((vector_size(%d)));\n", elem, t.name, t.size)
	for i := range t.size / 4 {
		t.scalars = append(t.scalars, within([]cScalar{s.number(kind, 8)}, fmt.Sprint(".", i+1), fmt.Sprintf("[%d]", i))...)
	}
	return t
}

// value returns the type of a parameter or a result.
func (s *cSource) value() cType {
	if s.IntN(5) < 2 {
		return s.scalar()
	}
	return s.aggregate(0, s.cxx)
}

// aggregate defines a struct or a union. With classes, it may have bases and special members.
func (s *cSource) aggregate(depth int, classes bool) cType {
	t := cType{name: s.fresh("T"), aggregate: true}
	keyword, attributes, bases, body := "struct", "", "", ""
	if s.oneIn(8) {
		keyword, classes, t.union = "union", false, true
	}
	switch s.IntN(16) {
	case 0, 1:
		attributes = "__attribute__((packed)) "
	case 2:
		attributes = fmt.Sprintf("__attribute__((aligned(%d))) ", 8<<s.IntN(3))
	}
	add := func(part cType) {
		t.floating, t.constructed = t.floating || part.floating, t.constructed || part.constructed
		if keyword == "struct" {
			t.scalars, t.size = append(t.scalars, part.scalars...), t.size+part.size
		} else if part.scalars != nil {
			t.scalars, t.size = part.scalars, max(t.size, part.size)
		}
	}
	if classes && depth < 2 && s.oneIn(6) {
		base := s.aggregate(depth+1, true)
		for base.union {
			base = s.aggregate(depth+1, true)
		}
		if bases = " : " + base.name; attributes == "" && s.oneIn(6) {
			bases, base.constructed = " : virtual "+base.name, true
		}
		add(base)
	}
	for range []int{0, 1, 1, 1, 2, 2, 2, 2, 3, 4}[s.IntN(10)] {
		declaration, part := s.member(depth, classes)
		body += declaration + "; "
		add(part)
	}
	if !s.cxx && depth == 0 && keyword == "struct" && t.scalars != nil && s.oneIn(10) {
		body += s.oneOf("char rest[]; ", "int rest[]; ", "float rest[]; ", "char rest[0]; ")
	}
	s.define(&t, keyword+" "+attributes, bases, body, classes, depth == 0)
	return t
}

// member returns a member's declaration, and its scalars as those of the aggregate.
func (s *cSource) member(depth int, classes bool) (string, cType) {
	name, t, format := s.fresh("m"), cType{}, "%s %s"
	switch n := s.IntN(24); {
	case n == 0:
		return s.oneOf("int : 0", "int : 8", "char : 3", "int : 32", "long long : 64"), t
	case n < 3:
		t = s.integer(func(bits int) int {
			width := 2 + s.IntN(bits-1)
			format += fmt.Sprint(" : ", width)
			return width
		})
		t.size = 0
	case n == 3 && !s.cxx:
		t, format = s.whole(), "_Atomic %s %s"
	case n == 4:
		t, format = s.scalar(), fmt.Sprintf("%%s %%s __attribute__((aligned(%d)))", 4<<s.IntN(3))
	case n < 7:
		elem, count := s.scalar(), 1+s.IntN(3)
		t, format = cType{name: elem.name, size: count * elem.size, floating: elem.floating}, fmt.Sprintf("%%s %%s[%d]", count)
		for i := range count {
			for _, e := range elem.scalars {
				if e.kind == "real" || e.kind == "signed" || e.kind == "unsigned" {
					e.literal = s.number(e.kind, 8).literal
				}
				t.scalars = append(t.scalars, within([]cScalar{e}, fmt.Sprint(".", i+1), fmt.Sprintf("[%d]", i))...)
			}
		}
	case n < 10 && depth < 2:
		if t = s.aggregate(depth+1, classes); classes && s.oneIn(4) {
			format = "[[no_unique_address]] %s %s"
		}
	default:
		t = s.scalar()
	}
	t.scalars = within(t.scalars, "."+name, "."+name)
	return fmt.Sprintf(format, t.name, name), t
}

// specialMembers decide whether a class is trivial for the purposes of calls. An @ stands for its name.
var specialMembers = []string{
	"~@() { effect(); }",
	"~@() = default;",
	"virtual void method() {}",
	"@(const @ &) { effect(); }",
	"@(const @ &) = default;",
	"@(const @ &) = delete;",
	"@(@ &&) { effect(); }",
	"@(@ &&) = default;",
	"@(@ &&) = delete;",
	"@(const @ &) = delete; @(@ &&) = default;",
	"@(const @ &) = default; @(@ &&) = delete;",
	"@(const @ &) = default; @(@ &) { effect(); }",
	"@(const @ &, int = 0) { effect(); }",
	"@(const @ &, int) { effect(); }",
	"template <class U> @(const U &) { effect(); }",
	"@ &operator=(const @ &) { return *this; }",
	"@ &operator=(@ &&) = default;",
	"@ &operator=(@ &&) { return *this; }",
	"@(const @ &) requires B = default; @(const @ &) requires (!B) { effect(); }",
	"@(const @ &) requires B = default; @(const @ &) { effect(); }",
	"@(const @ &) requires B { effect(); } @(const @ &) = default;",
	"@(const @ &) requires B = delete; @(const @ &) = default;",
	"~@() requires B = default; ~@() { effect(); }",
}

// define writes an aggregate's definition. An outermost class gets a constructor that sets its scalars, since it may
// have no way to be copied.
func (s *cSource) define(t *cType, head, bases, body string, classes, outermost bool) {
	if !s.cxx {
		fmt.Fprintf(&s.definitions, "typedef %s{ %s} %s;\n", head, body, t.name)
		return
	}
	name, special := t.name, ""
	if classes && s.oneIn(3) {
		special, t.constructed = s.oneOf(specialMembers...), true
	}
	if s.isOldClang() && strings.HasPrefix(special, "~@() requires") {
		special = ""
	}
	if special != "" && s.tc.Family == toolchain.Clang && s.oneIn(5) {
		head += "[[clang::trivial_abi]] "
	}
	isTemplate := strings.Contains(special, "requires")
	if isTemplate {
		name, head = name+"_of", "template <bool B> "+head
	}
	if t.constructed {
		special += " @() = default;"
	}
	if t.constructed && outermost {
		special += " explicit @(Filled) { " + assignments("(*this)", t.scalars, true) + "}"
	}
	fmt.Fprintf(&s.definitions, "%s%s%s { %s%s };\n", head, name, bases, body, strings.ReplaceAll(special, "@", name))
	if isTemplate {
		fmt.Fprintf(&s.definitions, "typedef %s<%t> %s;\n", name, s.oneIn(2), t.name)
	}
}

// assignments returns statements that set the scalars of a value. If they are opaque, the compiler cannot fold them.
func assignments(value string, scalars []cScalar, opaque bool) string {
	var b strings.Builder
	for _, s := range scalars {
		number := s.literal
		if opaque {
			number = "zero + " + number
		}
		if s.kind == "pointer" {
			number = "(void *)(" + number + ")"
		}
		fmt.Fprintf(&b, s.access+" = %s; ", value, number)
	}
	return b.String()
}
