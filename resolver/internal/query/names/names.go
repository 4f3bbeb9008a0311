// Package names turns symbols into the names of the source, and matches what a user wrote against those.
//
// [Source] demangles a C++ or Rust symbol, and [SplitClone] removes a suffix such as .isra.0. A [Query] is a name from
// a spec, and [Query.Fit] ranks how well a function matches it.
package names

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"probescript/resolver/internal/query/spec"
)

// SplitClone takes a symbol such as "f.isra.0" apart into "f" and ".isra.0". A suffix is any number of the words that compilers
// add, each of which may be followed by numbers.
func SplitClone(symbol string) (base, suffix string) {
	cut := len(symbol)
	for end := cut; ; {
		dot := strings.LastIndexByte(symbol[:end], '.')
		switch word := symbol[dot+1 : end]; {
		case dot >= 0 && isCloneWord(word):
			cut = dot
		case dot < 0 || word == "" || strings.ContainsFunc(word, func(c rune) bool { return c < '0' || c > '9' }):
			return symbol[:cut], symbol[cut:]
		}
		end = dot
	}
}

func isCloneWord(word string) bool {
	switch word {
	case "isra", "constprop", "part", "cold", "lto_priv", "localalias", "llvm", "__uniq", "specialized", "argprom", "abi0":
		return true
	}
	return false
}

// IsFragment reports whether a symbol is a part that the compiler split off a function, such as f.cold, and not an
// entry of the function.
func IsFragment(symbol string) bool {
	_, suffix := SplitClone(symbol)
	return strings.Contains(suffix, ".part") || strings.Contains(suffix, ".cold")
}

// HasOwnConvention reports whether a symbol is a clone whose parameters the compiler may have moved or removed.
func HasOwnConvention(symbol string) bool {
	_, suffix := SplitClone(symbol)
	for _, kind := range []string{".isra", ".constprop", ".part", ".specialized", ".argprom"} {
		if strings.Contains(suffix, kind) {
			return true
		}
	}
	return false
}

// IsMangled reports whether a symbol is C++'s or Rust's.
func IsMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}

// A demangled name is at most 2 to this power bytes long.
const lengthLimit = 12

// Source returns a symbol's name as the source has it, without parameters or a clone's suffix.
func Source(symbol string) string {
	name, _ := SplitClone(symbol)
	if !IsMangled(name) {
		return name
	}
	name = demangle.Filter(keepUnderscores(name), demangle.NoParams, demangle.MaxLength(lengthLimit))
	return rustPath(abiTag.ReplaceAllString(name, ""))
}

// hashLength is that of the end of a symbol in Rust's older mangling: "17h", 16 hexadecimal digits and "E".
const hashLength = 20

// keepUnderscores doubles the underscore that begins an identifier in Rust's older mangling, since the demangler
// drops one, and would call _f by the name of f. One in front of an escape, as in "_$LT$", is not part of the name.
func keepUnderscores(symbol string) string {
	end := len(symbol) - hashLength
	if end < len("_ZN") || !strings.HasPrefix(symbol, "_ZN") || !strings.HasPrefix(symbol[end:], "17h") || !strings.HasSuffix(symbol, "E") {
		return symbol
	}
	kept := []byte("_ZN")
	for rest := symbol[len(kept):end]; rest != ""; {
		text := strings.TrimLeft(rest, "0123456789")
		length, err := strconv.Atoi(rest[:len(rest)-len(text)])
		if err != nil || length > len(text) {
			return symbol
		}
		part := text[:length]
		if strings.HasPrefix(part, "_") && !strings.HasPrefix(part, "_$") {
			part = "_" + part
		}
		kept, rest = append(strconv.AppendInt(kept, int64(len(part)), 10), part...), text[length:]
	}
	return string(kept) + symbol[end:]
}

var abiTag = regexp.MustCompile(`\[abi:\w+\]`)

// signature returns a C++ symbol's name with its parameters, as in "ns::f(int)".
func signature(symbol string) string {
	name, _ := SplitClone(symbol)
	name = abiTag.ReplaceAllString(demangle.Filter(keepUnderscores(name), demangle.MaxLength(lengthLimit)), "")
	return stdString.Replace(name)
}

// stdString shortens the name of std::string in libstdc++ and in libc++.
var stdString = strings.NewReplacer(
	"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string",
	"std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >", "std::string",
)

var foreignImpl = regexp.MustCompile(`^[\w:]+::<impl (?:[^<>]*(?:<.*?>)? for )?`)

// rustPath turns "<a::T as b::Trait>::m", "<a::T>::m" and "b::<impl a::T>::m" into "a::T::m", and "f::<T>" into "f<T>".
func rustPath(name string) string {
	if strings.Contains(name, "<impl ") {
		name = foreignImpl.ReplaceAllString(name, "<")
	}
	name = strings.ReplaceAll(name, "::<", "<")
	if !strings.HasPrefix(name, "<") {
		return name
	}
	depth, typeEnd := 0, 0
	for i := range len(name) {
		switch {
		case name[i] == '<':
			depth++
		case depth == 1 && typeEnd == 0 && strings.HasPrefix(name[i:], " as "):
			typeEnd = i
		case name[i] == '>' && name[i-1] != '-':
			if depth--; depth == 0 {
				if typeEnd == 0 {
					typeEnd = i
				}
				return name[1:typeEnd] + name[i+1:]
			}
		}
	}
	return name
}

// Plain removes the arguments of templates and generics: "v<int>::at" becomes "v::at", and "main.F[int]" "main.F".
func Plain(name string) string {
	if !hasArguments(name) {
		return name
	}
	plain := make([]byte, 0, 256)
	depth := 0
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case c == '<' || c == '[':
			depth++
		case depth > 0:
			if c == ']' || c == '>' && name[i-1] != '-' {
				depth--
			}
		case c == 'o' && strings.HasPrefix(name[i:], "operator"):
			return string(plain) + name[i:]
		default:
			plain = append(plain, c)
		}
	}
	return string(plain)
}

func hasArguments(name string) bool {
	return strings.Contains(name, "<") || strings.Contains(name, "[")
}

// Fit says how well a name matches a query. A spec means those functions of a file that have the best Fit.
type Fit uint8

// The fits, from worst to best.
const (
	None   Fit = iota
	Glob       // the query is a pattern that matches
	Suffix     // the name has more scopes in front
	Whole
)

// Query is a function's name as a user wrote it.
type Query struct {
	glob spec.Name
	// text is the name without its parameters, and last its last part without template arguments.
	text, last string
	// stem is the start of text that a glob takes literally.
	stem string
	// params is what the demangled symbol must hold: "(int,char*)" for "f(int, char *)", "Debug" for "<T as Debug>::fmt".
	params string
}

var parameters = regexp.MustCompile(`^(.*[\w>)\]=+])(\([^()]*\))$`)

// leadingConst is a qualifier that the demangler writes after its type.
var leadingConst = regexp.MustCompile(`([(,] *)const ([\w: ]+(?:<[^()&]*>)?)`)

var traitMethod = regexp.MustCompile(`^<.* as (.*?)>::\w+$`)

// NewQuery prepares a name for matching.
func NewQuery(name spec.Name) Query {
	q := Query{text: name.Text()}
	if name.IsGlob() {
		q.glob = name
	}
	if m := parameters.FindStringSubmatch(q.text); m != nil && !strings.HasSuffix(m[1], "operator") {
		q.text, q.params = m[1], squeeze(leadingConst.ReplaceAllString(m[2], "$1$2 const"))
	} else if m := traitMethod.FindStringSubmatch(q.text); m != nil {
		q.text, q.params = rustPath(q.text), squeeze(m[1])
	}
	q.last, q.stem = lastPart(Plain(q.text)), q.text[:strings.IndexAny(q.text+"*", "*?[< ")]
	return q
}

func squeeze(text string) string { return strings.ReplaceAll(text, " ", "") }

func lastPart(name string) string {
	if i := strings.LastIndex(name, "::"); i >= 0 {
		return name[i+2:]
	}
	return name
}

// Is reports whether the query is exactly this symbol.
func (q Query) Is(symbol string) bool { return symbol == q.text }

// MayFit is a quick test on the unqualified name that DWARF has.
func (q Query) MayFit(name string) bool {
	if q.glob != "" && (strings.Contains(q.text, "::") || q.glob.Match(name)) {
		return true
	}
	if !hasArguments(name) {
		return strings.HasSuffix(name, q.last)
	}
	return (strings.Contains(name, "[") || strings.Contains(name, q.last)) && strings.HasSuffix(Plain(name), q.last)
}

// GoWord returns a word that is in each name of a Go function that MayFit, or "". It is the query's longest identifier, since type
// arguments come only after one.
func (q Query) GoWord() (longest string) {
	if q.params != "" || strings.ContainsAny(q.text, ":<[") {
		return ""
	}
	for _, word := range identifier.FindAllString(q.text, -1) {
		if len(word) >= len(longest) {
			longest = word
		}
	}
	return longest
}

var identifier = regexp.MustCompile(`\w+`)

// MayFitSymbol is a quick test on a symbol.
func (q Query) MayFitSymbol(symbol string) bool {
	if q.glob != "" {
		return IsMangled(symbol) || strings.Contains(symbol, "::") || strings.Contains(squeeze(symbol), q.stem) ||
			hasArguments(symbol) && strings.Contains(squeeze(Plain(symbol)), q.stem)
	}
	if strings.Contains(symbol, strings.TrimPrefix(q.last, "~")) {
		return true
	}
	return strings.Contains(symbol, "[") || IsMangled(symbol) && (strings.HasPrefix(q.last, "operator") || strings.HasPrefix(q.last, "{"))
}

// Fit matches a function, given its name in the source and its symbol.
func (q Query) Fit(name, symbol string) Fit {
	if symbol == q.text {
		return Whole
	}
	if q.params == "" || strings.Contains(squeeze(signature(symbol)), q.params) {
		text := squeeze(q.text)
		for _, form := range []string{Plain(name), squeeze(name)} {
			scopes, ok := strings.CutSuffix(squeeze(strings.ReplaceAll(form, "(anonymous namespace)::", "")), text)
			if ok && scopes == "" {
				return Whole
			}
			if ok && (strings.HasSuffix(scopes, "::") || strings.HasSuffix(scopes, "/")) {
				return Suffix
			}
		}
	}
	if q.glob != "" && q.matchesGlob(name) {
		return Glob
	}
	return None
}

// enclosing is the function in front of a C++ name that is local to it, as "f(int)::" is in "f(int)::{lambda()#1}::operator()".
var enclosing = regexp.MustCompile(`^.*[^:]\([^()]*(\(.*\))?\)( const| volatile| &&?)*::`)

// matchesGlob does not let "f*" take the lambdas inside f. A pattern that spells out a scope may.
func (q Query) matchesGlob(name string) bool {
	if strings.Contains(q.text, "::") {
		return q.glob.Match(name) || q.glob.Match(Plain(name))
	}
	if plain := Plain(name); strings.Contains(plain, "::") && strings.Contains(plain, ")") {
		if outer := enclosing.FindString(plain); outer != "" {
			name = plain[len(outer):]
		}
	}
	return q.glob.Match(name) || q.glob.Match(Plain(name)) || q.glob.Match(lastPart(Plain(name)))
}
