package sites

import (
	"path"
	"regexp"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
)

// Heuristic: calls in the source text. A call that the optimizer removed leaves nothing in the code, so only the source
// can show whether there was one. We scan the text with regular expressions instead of parsing it, and count anything
// that may be a call. Only local files are read; debuginfod is never asked.

var (
	commentOrString = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'`)
	callOf          = regexp.MustCompile(`([A-Za-z_]\w*)\s*(?:(?:::)?<[\w:, *&]*>)?\(`)
	// declarator matches the text before the name in a function declaration. That text ends in a word, or is only a
	// type and a star, or is not indented and holds no statement.
	declarator = regexp.MustCompile(`^([^#]*\w\s+|\s*(\w[\w:<>,]*\s+)+[*&]+\s*|([^\s#{}=;][^{}=;]*)?)$`)
	keyword    = regexp.MustCompile(`\b(return|else|do|throw|co_\w+|and|or|not|in|if|while|match)\b`)
)

// sourceText is the result of scanning a source file.
type sourceText struct {
	// lines have no comments and no strings.
	lines []string
	// calls holds, for each name, the line of each call of it.
	calls map[string][]int
}

// textOf returns the scanned text of a source file, or nil if it cannot be read.
func (f *Finder) textOf(file string) *sourceText {
	text, known := f.texts[file]
	if known {
		return text
	}
	if lines, err := f.Sources.Lines(file); err == nil {
		text = scanText(lines)
	}
	if f.texts == nil {
		f.texts = map[string]*sourceText{}
	}
	f.texts[file] = text
	return text
}

func scanText(lines []string) *sourceText {
	plain := commentOrString.ReplaceAllStringFunc(strings.Join(lines, "\n"), func(skipped string) string {
		return " " + strings.Repeat("\n", strings.Count(skipped, "\n"))
	})
	text := &sourceText{strings.Split(plain, "\n"), map[string][]int{}}
	for n, line := range text.lines {
		for _, at := range callOf.FindAllStringSubmatchIndex(line, -1) {
			if name := line[at[2]:at[3]]; !isDeclaration(line[max(0, at[0]-longestDeclarator):at[0]]) {
				text.calls[name] = append(text.calls[name], n+1)
			}
		}
	}
	return text
}

// longestDeclarator keeps a long line from taking quadratic time.
const longestDeclarator = 200

// isDeclaration reports whether the text before a name shows that a function is being declared, not called.
func isDeclaration(before string) bool {
	return declarator.MatchString(before) && !keyword.MatchString(before)
}

// bodyEnd returns the line of the brace that closes the function declared at a line.
func (t *sourceText) bodyEnd(declared int) int {
	depth, opened := 0, false
	for n := max(declared, 1); n <= len(t.lines); n++ {
		opened = opened || strings.Contains(t.lines[n-1], "{")
		if depth += strings.Count(t.lines[n-1], "{") - strings.Count(t.lines[n-1], "}"); opened && depth <= 0 {
			return n
		}
	}
	return len(t.lines)
}

// calledName returns the identifier that a call of the function spells out. It is "" for an operator, a constructor or
// a destructor.
func calledName(function dwarf.DIE) string {
	name := names.Plain(function.Name())
	if strings.HasPrefix(name, "operator") || strings.HasPrefix(name, "~") || name == names.Plain(function.Origin().Parent().Name()) {
		return ""
	}
	return name
}

// isCalledInSource reports whether the function's own file, or the main file of its unit, may call it. known is false
// if the source cannot tell.
func (f *Finder) isCalledInSource(fn *image.Func) (called, known bool) {
	name, unit := calledName(fn.DIE), fn.Unit()
	main := unit.Name
	if !path.IsAbs(main) {
		main = path.Join(unit.CompDir, main)
	}
	for _, file := range []string{fn.DIE.DeclFile(), main} {
		text := f.textOf(file)
		if text == nil || name == "" {
			return false, false
		}
		called = called || len(text.calls[name]) > 0
	}
	return called, true
}
