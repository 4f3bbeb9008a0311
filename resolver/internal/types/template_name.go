package types

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// inlineNamespace matches those of the standard libraries, which source code leaves out.
	inlineNamespace = regexp.MustCompile(`\b(__cxx11|__1|__debug)::`)
	// qualified splits a type into the qualifiers before its name, the name, and the qualifiers and stars after it.
	qualified      = regexp.MustCompile(`^\s*((?:(?:const|volatile)\s+)*)(?:(?:struct|class|union|enum)\s+)?(.*?)((?:\s|[*&]|\bconst\b|\bvolatile\b)*)$`)
	declarator     = regexp.MustCompile(`[*&]|const|volatile`)
	integerLiteral = regexp.MustCompile(`^(-?[0-9]+)[uUlL]*$`)
)

// canonicalName rewrites the name of a C++ type so that the spellings of gcc, clang and a user agree. It is for comparing,
// not for showing. If argument is not nil, it gives the canonical name of each type that is a template's argument.
func canonicalName(name string, argument func(name string) string) string {
	switch name = inlineNamespace.ReplaceAllString(name, ""); name {
	case "std::string":
		return "std::basic_string<char>"
	case "std::string_view":
		return "std::basic_string_view<char>"
	}
	before, args, ok := cutArguments(name)
	if !ok {
		if i := strings.LastIndex(name, ">::"); i >= 0 {
			return canonicalName(name[:i+1], argument) + name[i+1:]
		}
		return canonicalWords(strings.Fields(name))
	}
	for i, arg := range args {
		parts := qualified.FindStringSubmatch(arg)
		if parts == nil {
			continue
		}
		if args[i] = canonicalName(parts[2], nil); argument != nil {
			args[i] = argument(parts[2])
		}
		for _, token := range declarator.FindAllString(parts[1]+parts[3], -1) {
			args[i] += " " + token
		}
	}
	template := canonicalName(before, argument)
	for len(args) > 0 && isStandardDefault(template, args) {
		args = args[:len(args)-1]
	}
	return template + "<" + strings.Join(args, ",") + ">"
}

// cutArguments splits a name that ends in template arguments into what comes before those, and the arguments.
func cutArguments(name string) (before string, args []string, ok bool) {
	if name = strings.TrimSpace(name); !strings.HasSuffix(name, ">") {
		return name, nil, false
	}
	depth, end := 0, len(name)-1
	for i := end; i >= 0; i-- {
		switch name[i] {
		case '>', ')':
			depth++
		case '<', '(':
			depth--
		}
		if depth == 0 || depth == 1 && name[i] == ',' {
			if arg := strings.TrimSpace(name[i+1 : end]); arg != "" {
				args = slices.Insert(args, 0, arg)
			}
			end = i
		}
		if depth == 0 {
			return strings.TrimSpace(name[:i]), args, true
		}
	}
	return name, nil, false
}

// canonicalWords joins the words of a name that has no arguments. It gives one spelling to each integer type, such as gcc's
// "long unsigned int" and clang's "unsigned long", and to each number, such as 3 and 3UL.
func canonicalWords(words []string) string {
	isModifier := func(word string) bool {
		return word == "long" || word == "short" || word == "unsigned" || word == "signed"
	}
	if slices.ContainsFunc(words, isModifier) {
		isChar := slices.Contains(words, "char")
		words = slices.DeleteFunc(words, func(word string) bool { return word == "int" || word == "signed" && !isChar })
		if slices.Sort(words); len(words) == 0 {
			return "int"
		}
	}
	return integerLiteral.ReplaceAllString(strings.Join(words, ""), "$1")
}

// isStandardDefault reports whether the last of the canonical arguments is the default that the C++ standard gives it.
func isStandardDefault(template string, args []string) bool {
	required, of := 1, args[0]
	defaults := []string{"allocator", "less", "hash", "equal_to", "char_traits", "default_delete"}
	switch name, inStd := strings.CutPrefix(template, "std::"); {
	case !inStd, name == "pair", name == "tuple", name == "variant":
		return false
	case name == "span":
		return len(args) == 2 && (args[1] == "18446744073709551615" || args[1] == "4294967295")
	case name == "stack", name == "queue":
		defaults = []string{"deque"}
	case name == "priority_queue":
		defaults = []string{"vector", "less"}
	case strings.HasSuffix(name, "map"):
		required = 2
	}
	if len(args) <= required {
		return false
	}
	last := args[len(args)-1]
	return required == 2 && last == "std::allocator<std::pair<"+of+" const,"+args[1]+">>" ||
		slices.ContainsFunc(defaults, func(name string) bool { return last == "std::"+name+"<"+of+">" })
}
