package resolver

import (
	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/internal/value"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/locate"
	"probescript/resolver/internal/unwind"
)

// maxMapped bounds the Files that an unwinder remembers. Past it they are opened afresh.
const maxMapped = 1 << 14

type (
	// unwinders holds the function that makes an unwindFunc, a symbolFunc and a fileFunc, for package runtime.
	unwinders = private.Field[func() (unwindFunc, symbolFunc, fileFunc)] //nolint:unused // private.Of reads it

	// unwindFunc decodes the value of "$stack" in a record. Any goroutine may call it.
	unwindFunc = func(b *plan.Backtrace, r plan.Record, find findFunc) value.Value

	// findFunc returns the file that the process had mapped at an address, or nil, and the position in it. Known is false
	// if the records of that were lost. It must not use the Resolver. A *File is opened when it is first seen, which may
	// read its debug information.
	findFunc = func(addr.Runtime) (file *File, offset addr.Offset, known bool)
)

// unwinder shares the open files of its Resolver.
type unwinder struct {
	resolver *Resolver
	unwinder unwind.Unwinder
	// mapped is nil for a file that could not be opened.
	mapped map[*File]*unwind.File
	files  map[unwind.File]*unwind.File
}

func (r *Resolver) newUnwinder() (unwindFunc, symbolFunc, fileFunc) {
	u := &unwinder{resolver: r, mapped: map[*File]*unwind.File{}, files: map[unwind.File]*unwind.File{}}
	return u.unwind, u.symbol, u.fileAt
}

func (u *unwinder) unwind(b *plan.Backtrace, r plan.Record, find findFunc) value.Value {
	u.resolver.mu.Lock()
	defer u.resolver.mu.Unlock()
	return u.unwinder.Unwind(b, r, u.mappings(find))
}

// mappings opens the files that find gives.
func (u *unwinder) mappings(find findFunc) unwind.Mappings {
	return func(at addr.Runtime) (*unwind.File, addr.Offset) {
		file, offset, known := find(at)
		if !known {
			return unwind.Unknown, 0
		}
		opened, seen := u.mapped[file]
		if !seen && file != nil {
			if len(u.mapped) == maxMapped {
				clear(u.mapped)
			}
			opened = u.open(*file)
			u.mapped[file] = opened
		}
		return opened, offset
	}
}

func (u *unwinder) open(file File) *unwind.File {
	img, err := u.resolver.open(locate.File(file))
	if err != nil {
		return nil
	}
	img.Keep(dwarf.Frames)
	key := unwind.File{Image: img, Name: file.Name}
	if u.files[key] == nil {
		u.files[key] = &key
	}
	return u.files[key]
}
