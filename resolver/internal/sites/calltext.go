package sites

import (
	"path"
	"regexp"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
)

// Where the code cannot show that a call is gone, the source can show that there was none. It is read as words, and
// not parsed: whatever may be a call counts as one. Only files at hand are read, never debuginfod's.

var (
	commentOrString = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'`)
	callOf          = regexp.MustCompile(`([A-Za-z_]\w*)\s*(?:(?:::)?<[\w:, *&]*>)?\(`)
	// declarator matches what stands on a line before the name in a declaration. It ends in a word, or is only a type and
	// a star, or is not indented and holds no statement.
	declarator = regexp.MustCompile(`^([^#]*\w\s+|\s*(\w[\w:<>,]*\s+)+[*&]+\s*|([^\s#{}=;][^{}=;]*)?)$`)
	keyword    = regexp.MustCompile(`\b(return|else|do|throw|co_\w+|and|or|not|in|if|while|match)\b`)
)

// sourceText is what is known of the words of a file.
type sourceText struct {
	// lines have no comments and no strings.
	lines []string
	// calls holds, for each name, the line of each call of it.
	calls map[string][]int
}

// textOf returns nil for a file that is not at hand.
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

// isDeclaration reports whether what stands before a name makes it that of a function being declared.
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

// word returns the name by which the source calls a function, or "" for one that it calls by none, such as an operator.
func word(function dwarf.DIE) string {
	name := names.Plain(function.Name())
	if strings.HasPrefix(name, "operator") || strings.HasPrefix(name, "~") || name == names.Plain(function.Origin().Parent().Name()) {
		return ""
	}
	return name
}

// isCalledInSource reports whether the file of a function, or the main file of its unit, may call it, and whether that is known.
func (f *Finder) isCalledInSource(fn *image.Func) (called, known bool) {
	name, unit := word(fn.DIE), fn.Unit()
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
