// Package crosscheck tests the probescript command against what programs know of themselves.
//
// From a seed, generate writes a C program twice. One text records its variables before each marked line and at
// each function's entry: that is the truth. The other records nothing, so that the optimizer is free, and is built
// in 32 ways. Each build is traced at every mark, by probescript and by gdb; align pairs the events with the true
// passes, and judge counts the values. A mismatch is put down to the compiler only on the evidence of gdb and of
// debug/dwarf, and any other fails the test. docs/accuracy.md reports a long run.
package crosscheck

import (
	"fmt"
	"strings"
)

// program is a generated C program.
type program struct {
	// plain and recording are its two texts, which agree line for line.
	plain, recording []string
	marks            []mark
}

// mark is a line, or a function's entry, at which the program records values.
type mark struct {
	line     int
	function string
	isEntry  bool
	// hasEffect says that the line calls the library or stores to a volatile, which no compiler may move or drop.
	hasEffect bool
	// values begin with the clock.
	values []value
}

// value is an integer that the program can name: a variable or a member.
type value struct {
	// root is the variable, and path leads from it to the member.
	root, path string
	// declared is the line that declares root.
	declared int
	typ      string
	isFixed  bool
	inMemory bool
}

func (v value) String() string { return v.root + v.path }

func (m mark) spec() string {
	if m.isEntry {
		return m.function
	}
	return fmt.Sprint("t.c:", m.line)
}

// library is the part of every program that its optimizer does not see. The clock counts the calls of note, and so
// says when an event happened.
const library = `#include <stdarg.h>
#include <stdio.h>
int clock_;
volatile unsigned sink;
static unsigned sum;
unsigned note(unsigned a, unsigned b) { clock_++; return sum = (sum * 31 + a) * 17 + b + sink; }
int finish(void) { printf("end %d %u\n", clock_, sum); return 0; }
void record(int mark, int n, ...)
{
	va_list values;
	va_start(values, n);
	printf("%d 0", mark);
	while (n--)
		printf(" %lld", va_arg(values, long long));
	va_end(values);
	printf("\n");
}
`

const preamble = `#include <stdint.h>
extern int clock_;
extern volatile unsigned sink;
unsigned note(unsigned, unsigned);
int finish(void);
void record(int, int, ...);
struct rec { int16_t a; uint32_t lo : 5; int32_t mid : 11; int64_t b; uint8_t c; struct rec *next; };
struct pair { int32_t x; uint16_t y; };`

// emit adds a line to both texts, and returns its number.
func (p *program) emit(depth int, format string, args ...any) int {
	line := strings.Repeat("\t", depth) + fmt.Sprintf(format, args...)
	p.plain, p.recording = append(p.plain, line), append(p.recording, line)
	return len(p.plain)
}

// record makes the last line record a mark's values: before it runs, or after it if it opens a function.
func (p *program) record(m mark) {
	call := fmt.Sprintf("record(%d, %d", len(p.marks), len(m.values))
	for _, v := range m.values {
		call += ", (long long)" + v.String()
	}
	if last := &p.recording[len(p.recording)-1]; m.isEntry {
		*last += call + ");"
	} else if strings.Contains(*last, "return") { // it may be the body of an if
		*last = "{" + call + ");" + *last + "}"
	} else {
		*last = call + ");" + *last
	}
	p.marks = append(p.marks, m)
}
