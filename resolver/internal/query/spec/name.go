package spec

import (
	"path"
	"strings"
)

// Name is a name as it was written. It may be read as plain text or as a glob.
type Name string

// Text returns the name without its escapes.
func (n Name) Text() string {
	if !strings.Contains(string(n), `\`) {
		return string(n)
	}
	var text strings.Builder
	for i := 0; i < len(n); i++ {
		if n[i] == '\\' && i+1 < len(n) {
			i++
		}
		text.WriteByte(n[i])
	}
	return text.String()
}

// IsGlob reports whether the name holds a *, ? or [ that is not escaped.
func (n Name) IsGlob() bool {
	for i := 0; i < len(n); i++ {
		switch n[i] {
		case '\\':
			i++
		case '*', '?', '[':
			return true
		}
	}
	return false
}

// Match reports whether text matches the name, read as a glob. A slash is a character like any other.
func (n Name) Match(text string) bool {
	// Most texts lack the plain start of the pattern, and are not worth a copy.
	if end := strings.IndexAny(string(n), `*?[\`); end >= 0 && !strings.HasPrefix(text, string(n[:end])) {
		return false
	}
	matched, _ := path.Match(unslash(string(n)), unslash(text)) // a malformed glob matches nothing
	return matched
}

func unslash(text string) string { return strings.ReplaceAll(text, "/", "\x00") }

// MatchSource reports whether the name, read as a source pattern, matches any part of a line. Spaces are
// ignored, and square brackets are plain text, as they are in code.
func (n Name) MatchSource(line string) bool {
	pattern := strings.NewReplacer(`\[`, `\[`, `[`, `\[`).Replace(squeeze(string(n)))
	return Name("*" + pattern + "*").Match(squeeze(line))
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// SameFile reports whether a file that a user named is the one at path: all of it, or its last parts.
func SameFile(named, full string) bool {
	named, full = path.Clean(named), path.Clean(full)
	return full == named || strings.HasSuffix(full, "/"+named)
}
