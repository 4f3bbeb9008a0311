package resolver

import (
	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/target/locate"
	"probescript/resolver/internal/unwind"
)

// maxMapped bounds the Files that an Unwinder remembers. Past it they are opened afresh.
const maxMapped = 1 << 14

// UnknownFile stands for whatever a process had mapped at an address, where the records of that were lost.
var UnknownFile = new(File)

// Unwinder decodes the values of "$stack". It shares the open files of its Resolver. Any goroutine may call it.
type Unwinder struct {
	resolver *Resolver
	unwinder unwind.Unwinder
	// mapped is nil for a file that could not be opened.
	mapped map[*File]*unwind.File
	files  map[unwind.File]*unwind.File
}

// NewUnwinder returns an Unwinder.
func (r *Resolver) NewUnwinder() *Unwinder {
	return &Unwinder{resolver: r, mapped: map[*File]*unwind.File{}, files: map[unwind.File]*unwind.File{}}
}

// Unwind returns the stack in a record. Given an address, find returns the file that the process had mapped there,
// or nil, or UnknownFile, and the position in it. It must not use the Resolver. A *File is opened when it is first
// seen, which may read its debug information.
func (u *Unwinder) Unwind(b *plan.Backtrace, r plan.Record, find func(addr.Runtime) (*File, addr.Offset)) value.Value {
	u.resolver.mu.Lock()
	defer u.resolver.mu.Unlock()
	return u.unwinder.Unwind(b, r, func(at addr.Runtime) (*unwind.File, addr.Offset) {
		file, offset := find(at)
		if file == UnknownFile {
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
	})
}

func (u *Unwinder) open(file File) *unwind.File {
	img, err := u.resolver.open(locate.File(file))
	if err != nil {
		return nil
	}
	key := unwind.File{Image: img, Name: file.Name}
	if u.files[key] == nil {
		u.files[key] = &key
	}
	return u.files[key]
}
