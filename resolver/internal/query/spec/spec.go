// Package spec parses the spec of a probe, which is TARGET:POINT, as in "./server:handle%return".
//
// [Parse] returns a [Spec], whose [Kind] is the form of the POINT. A [Name] keeps its escapes, so that it can be read
// later as plain text, as a glob or as a pattern of source text. Nothing here opens a file.
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"probescript/internal/addr"
)

// MaxLength is the limit on a spec, in bytes.
const MaxLength = 4096

// Kind is the form of a POINT.
type Kind uint8

// The forms of a POINT.
const (
	Entry      Kind = iota // f
	Return                 // f%return
	Line                   // f:3 or file.c:42; only the target can say which
	Pattern                // f;text
	Offset                 // f+0x1c
	Address                // 0x1139
	Marker                 // %provider:name
	Tracepoint             // group:name, after the TARGET "tracepoint"
	Unwind                 // %unwind
)

// Spec is a parsed spec.
type Spec struct {
	// Target is empty for the traced executable.
	Target string
	Kind   Kind
	// Name is the function, the source file, the marker or the tracepoint.
	Name Name
	// Provider is that of a marker, or the group of a tracepoint.
	Provider Name
	// File is what follows the @ in f@file.c.
	File    string
	Line    int
	Pattern Name
	Offset  addr.InSymbol
	Address addr.Link
}

// Parse parses a spec.
func Parse(text string) (Spec, error) {
	if len(text) > MaxLength {
		return Spec{}, fmt.Errorf("the spec has %d bytes; the limit is %d", len(text), MaxLength)
	}
	s, err := parse(text)
	if err != nil {
		return Spec{}, fmt.Errorf("bad spec %q: %w", text, err)
	}
	return s, nil
}

var (
	decimal = regexp.MustCompile(`^[0-9]+$`)
	offset  = regexp.MustCompile(`^(.*[^\\])\+(0[xX][0-9a-fA-F]+|[0-9]+)$`)
)

func parse(text string) (Spec, error) {
	var s Spec
	if point, found := strings.CutPrefix(text, "tracepoint:"); found && !strings.HasPrefix(point, ":") {
		return tracepoint(point)
	}
	point, pattern, hasPattern := cut(text, ';')
	if target, rest, found := cut(point, ':'); found && !strings.HasPrefix(point, "%") && !isLine(rest) {
		s.Target, point = Name(target).Text(), rest
	}
	switch {
	case point == "":
		return s, errors.New(`it names no function; write TARGET:POINT, as in "tst:f"`)
	case hasPattern:
		s.Kind, s.Pattern = Pattern, Name(pattern)
		if strings.TrimSpace(pattern) == "" {
			return s, errors.New(`no source pattern follows the ";"`)
		}
		return s, s.function(point)
	case point == "%unwind":
		s.Kind = Unwind
		return s, nil
	case point[0] == '%':
		return s, s.marker(point[1:])
	case strings.HasPrefix(point, "0x"), strings.HasPrefix(point, "0X"):
		n, err := strconv.ParseUint(point[2:], 16, 64)
		if err != nil {
			return s, fmt.Errorf("%q is not a 64-bit address in hexadecimal", point)
		}
		s.Kind, s.Address = Address, addr.Link(n)
		return s, nil
	}
	return s, s.inFunction(point)
}

var tracepointForm = regexp.MustCompile(`^(?:([^:%;@+/]+)[:/])?([^:%;@+/]+)$`)

func tracepoint(point string) (Spec, error) {
	m := tracepointForm.FindStringSubmatch(point)
	if m == nil {
		return Spec{}, errors.New(`a tracepoint is written as in "tracepoint:sched:sched_switch", and has no lines and no return`)
	}
	return Spec{Target: "tracepoint", Kind: Tracepoint, Provider: Name(cmp.Or(m[1], "*")), Name: Name(m[2])}, nil
}

func isLine(text string) bool { return decimal.MatchString(strings.TrimSuffix(text, "%return")) }

func (s *Spec) marker(text string) error {
	provider, name, found := cut(text, ':')
	if !found || provider == "" || name == "" {
		return errors.New(`a marker is written %provider:name; "%*:*" matches them all`)
	}
	s.Kind, s.Provider, s.Name = Marker, Name(provider), Name(name)
	return nil
}

// inFunction parses the points that begin with a function's name.
func (s *Spec) inFunction(point string) error {
	point, returns := strings.CutSuffix(point, "%return")
	if name, line, found := cut(point, ':'); found {
		n, err := strconv.ParseUint(line, 10, 31)
		if err != nil {
			return fmt.Errorf(`%q is not a line number; write \: for a colon that belongs to a name`, line)
		}
		s.Kind, s.Line, point = Line, int(n), name
	} else if m := offset.FindStringSubmatch(point); m != nil {
		base := 10
		digits, hex := strings.CutPrefix(strings.ToLower(m[2]), "0x")
		if hex {
			base = 16
		}
		n, err := strconv.ParseUint(digits, base, 32)
		if err != nil {
			return fmt.Errorf("the offset %s is too large", m[2])
		}
		s.Kind, s.Offset, point = Offset, addr.InSymbol(n), m[1]
	}
	if returns {
		if s.Kind != Entry {
			return errors.New("%return follows a function, not a line or an offset")
		}
		s.Kind = Return
	}
	if _, suffix, found := cut(point, '%'); found && suffix != "" && !strings.Contains(point, "operator%") {
		return fmt.Errorf("unknown suffix %%%s; did you mean %%return?", suffix)
	}
	return s.function(point)
}

func (s *Spec) function(text string) error {
	name, file, found := cut(text, '@')
	file = strings.TrimPrefix(file, "@") // a default version, as in memcpy@@GLIBC_2.14
	if name == "" || found && file == "" {
		return errors.New(`a name is missing; write "f" or "f@file.c"`)
	}
	s.Name, s.File = Name(name), Name(file).Text()
	return nil
}

// cut splits text at the first sep that is not escaped, is not half of a "::", and lies outside square brackets.
// A bracket that is never closed, as in a folder's name, is only text.
func cut(text string, sep byte) (before, after string, found bool) {
	var open []int // for each open bracket, the first sep since then that lies in no pair of them, or -1
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\', strings.HasPrefix(text[i:], "::"):
			i++
		case c == '[':
			open = append(open, -1)
		case c == ']' && len(open) > 0:
			open = open[:len(open)-1]
		case c == sep && len(open) == 0:
			return text[:i], text[i+1:], true
		case c == sep && open[len(open)-1] < 0:
			open[len(open)-1] = i
		}
	}
	for _, i := range open {
		if i >= 0 {
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}
