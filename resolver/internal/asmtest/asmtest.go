// Package asmtest builds tiny ELF files from listings, for the table tests of heuristics. A listing is assembly with
// made-up debug information, so a test states exactly what a compiler left behind, and no compiler release can change it.
//
// Statements are separated by newlines or semicolons. A label is one capital letter, and tests name instructions by
// their labels. Anything but the following directives goes to the GNU assembler:
//
//	unit COMPILER          begins a compilation unit for the file t.c; see the table compilers
//	func SYMBOL [LINE] ... begins a function, declared at LINE:5. Without a LINE or of=, it has no debug information
//	decl NAME LINE ...     describes a function that has no code of its own, such as an abstract origin
//	inline NAME LINE ...   begins a range of the call of NAME that is inlined at LINE; repeat it for further ranges
//	end                    ends that range
//	stmt LINE:COLUMN       adds an is_stmt row to the line table
//	loc LINE:COLUMN        adds a row without is_stmt
//	body                   sets prologue_end in the next row
//	link FLAG ...          passes flags to the linker
//	arm                    makes the file one for 32-bit ARM instead of x86-64
//
// As gcc does, a function begins with a row for its declaration, and in optimized code an instruction that follows a
// stmt gets a loc for the same position unless it has its own. The options that may follow func, decl and inline are
// listed at describe, and local and ifunc set the kind of a function's symbol. Every file has the functions ext and ext2,
// which only return.
package asmtest

import (
	"bytes"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"testing"

	"probescript/internal/addr"
	"probescript/resolver/internal/target/debugfile"
	"probescript/resolver/internal/target/image"
	"probescript/test/fixture"
)

// Program is a listing that has been assembled and linked.
type Program struct {
	*image.Image
	labels map[string]addr.Link
}

// Build assembles a listing. Unless source is empty, it is the text of t.c.
func Build(t testing.TB, listing, source string) *Program {
	t.Helper()
	files := map[string]string{}
	if source != "" {
		files["t.c"] = source
	}
	dir := fixture.Dir(t, files)
	l, err := parse(listing)
	fixture.Must(t, err)
	run(t, dir, l.assembly(dir), l.target+"-as", "-o", "t.o")
	run(t, dir, "", l.target+"-ld", append(l.linkFlags, "-e", "0", "-o", "t", "t.o")...)

	img, err := image.Open(filepath.Join(dir, "t"), debugfile.Options{})
	fixture.Must(t, err)
	t.Cleanup(func() { img.Close() })
	return &Program{img, readLabels(t, img.Path, l.labels)}
}

func run(t testing.TB, dir, input, program string, args ...string) {
	t.Helper()
	fixture.Need(t, program)
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin = dir, bytes.NewBufferString(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// readLabels reads the addresses of the labels from a section of their own. Symbols would be mistaken for functions.
func readLabels(t testing.TB, path string, names []string) map[string]addr.Link {
	t.Helper()
	file, err := elf.Open(path)
	fixture.Must(t, err)
	defer file.Close()
	labels := map[string]addr.Link{}
	if len(names) > 0 {
		data, err := file.Section(".labels").Data()
		fixture.Must(t, err)
		for i, name := range names {
			labels[name] = addr.Link(file.ByteOrder.Uint32(data[4*i:]))
		}
	}
	return labels
}

// At returns the address of a label, or 0 if the listing has no such label.
func (p *Program) At(label string) addr.Link { return p.labels[label] }

// Label returns the label at an address, or the address itself if there is none.
func (p *Program) Label(at addr.Link) string {
	for name, address := range p.labels {
		if address == at {
			return name
		}
	}
	return at.String()
}
