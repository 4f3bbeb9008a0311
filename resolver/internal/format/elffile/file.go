// Package elffile reads an ELF file of any supported CPU: through a memory mapping, or from a copy if it is small.
//
// Open decodes the headers and the dynamic section. The rest is decoded when it is asked for: Section (inflated if
// need be), Symbols, Relocations, Pointers and Notes. FileOffset, LinkAddress and Bytes go through the program headers, so
// they work without section headers. Link gives a kernel module addresses.
//
// A File is safe for concurrent use. The byte slices that it returns are read-only and
// valid until Close; strings are copies.
package elffile

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/lazy"
)

// File is an open ELF file.
type File struct {
	// Path opens the file. It may lead through a descriptor in /proc, so messages use Name, the path that the user knows.
	Path, Name string
	CPU        *arch.CPU
	Type       elf.Type
	// Entry is the entry point, without the Thumb bit.
	Entry addr.Link
	// HardFloat says that a file for 32-bit ARM passes floats in VFP registers.
	HardFloat bool
	// BuildID is the GNU build id, or nil.
	BuildID []byte

	Interp, Soname string
	Needed         []string
	// RPath and RunPath are split at colons. $ORIGIN is left as it is.
	RPath, RunPath []string

	// Segments are all the program headers, and Loads those of type PT_LOAD.
	Segments, Loads []Segment
	Sections        []*Section

	image    []byte
	mapped   bool
	closing  sync.RWMutex // read-locked while a section is inflated
	dynamic  map[elf.DynTag]uint64
	symbols  func() (symbolTables, error)
	pointers lazy.Value[outcome[Pointers]]
	// head is a copy of the start of the image, and overwritten says that the mapping was once seen to differ from it.
	head        []byte
	overwritten atomic.Bool
	// inflated is the size of the sections that have been inflated.
	inflated atomic.Uint64
	// undefined is nil unless the file came from Link.
	undefined map[string]addr.Link
}

// outcome is what a part of the file was decoded to, or why it could not be.
type outcome[T any] struct {
	value T
	err   error
}

// Open maps or reads the regular file at path. Its errors name the path, and wrap fs.ErrNotExist or fs.ErrPermission where
// they apply.
func Open(path string) (*File, error) { return OpenAs(path, path) }

// OpenAs is Open for a file that messages call by another name than the path that opens it.
func OpenAs(path, name string) (*File, error) {
	image, mapped, err := load(path)
	if err != nil {
		return nil, withName(name, err)
	}
	f, err := Parse(name, image)
	if err == nil {
		f.Path, f.mapped, f.head = path, mapped, bytes.Clone(image[:min(headSize, len(image))])
	} else if mapped {
		err = errors.Join(err, unix.Munmap(image))
	}
	return f, err
}

var errNotELF = errors.New("not an ELF file")

// shell matches the #! line of a script that is likely only to start another program.
var shell = regexp.MustCompile(`[/ ](a|ba|da|k|z)?sh\b`)

// Parse reads an ELF image that is in memory, and keeps it. The name becomes its Name and its Path.
func Parse(name string, image []byte) (*File, error) {
	f := &File{Path: name, Name: name, image: image}
	f.symbols = sync.OnceValues(f.readSymbols)
	if bytes.HasPrefix(image, []byte("#!")) {
		line, _, _ := bytes.Cut(image[2:min(len(image), 128)], []byte("\n"))
		advice := `name the program that it runs as the TARGET, as in "./server:f"`
		if line = bytes.TrimSpace(line); !shell.Match(line) {
			advice = fmt.Sprintf("probe its interpreter, %q, or %s", line, advice)
		}
		return nil, fmt.Errorf("%s: a script, %w; %s", name, errNotELF, advice)
	}
	if !bytes.HasPrefix(image, []byte(elf.ELFMAG)) {
		return nil, f.wrap(errNotELF)
	}
	if err := f.readHeaders(); err != nil {
		return nil, f.wrap(err)
	}
	if err := f.readDynamic(); err != nil {
		return nil, f.wrap(err)
	}
	f.BuildID = f.findBuildID()
	return f, nil
}

// Image returns the whole file.
func (f *File) Image() []byte { return f.image }

// Close unmaps the file. It waits for sections that are being inflated.
func (f *File) Close() error {
	f.closing.Lock()
	defer f.closing.Unlock()
	image, mapped := f.image, f.mapped
	f.image, f.mapped = nil, false
	if !mapped {
		return nil
	}
	return unix.Munmap(image)
}

// wrap puts the file's name before err, if there is one.
func (f *File) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.Name, err)
}
