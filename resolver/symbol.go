package resolver

import (
	"fmt"

	"probescript/internal/addr"
	"probescript/internal/value"
	"probescript/resolver/internal/unwind"
)

// symbolFunc decodes the value of "p:sym". Only code mappings are tracked, so near has an address in each of those whose
// file may also hold at, newest first. Any goroutine may call it.
type symbolFunc = func(at addr.Runtime, near []addr.Runtime, find findFunc) value.Value

func (u *unwinder) symbol(at addr.Runtime, near []addr.Runtime, find findFunc) value.Value {
	u.resolver.mu.Lock()
	defer u.resolver.mu.Unlock()
	absent := func(code value.Code, format string, args ...any) value.Value {
		return value.Value{Why: value.Reason{Code: code, Sentence: fmt.Sprintf(format, args...)}}
	}
	if file, link := u.holder(at, near, find); file != nil {
		if name, ok := file.Image.AddressName(link); ok {
			return value.Value{Kind: value.KindString, Text: name}
		}
		return absent(value.CodeAbsent, "no symbol of %s covers its address %v", file.Name, link)
	}
	if _, _, known := find(at); !known {
		return absent(value.CodeUnreadable, "the records of what the process had mapped at %#x were lost", uint64(at))
	}
	return absent(value.CodeAbsent, "%#x is in no program or library that could be read", uint64(at))
}

// fileFunc is plan.Unwinder's FileAt, with the arguments of a symbolFunc. The file is an *image.Image.
type fileFunc = func(at addr.Runtime, near []addr.Runtime, find findFunc) (any, addr.Link)

func (u *unwinder) fileAt(at addr.Runtime, near []addr.Runtime, find findFunc) (any, addr.Link) {
	u.resolver.mu.Lock()
	defer u.resolver.mu.Unlock()
	if file, link := u.holder(at, near, find); file != nil {
		return file.Image, link
	}
	return nil, 0
}

// holder returns the file whose code or data is mapped at an address, or nil, and the link address there.
func (u *unwinder) holder(at addr.Runtime, near []addr.Runtime, find findFunc) (*unwind.File, addr.Link) {
	mappings := u.mappings(find)
	for _, code := range near {
		file, offset := mappings(code)
		if file == nil || file == unwind.Unknown {
			continue
		}
		link, ok := file.Image.CodeAddress(offset)
		link += addr.Link(at - code)
		if _, loaded := file.Image.LoadAt(link); ok && loaded {
			return file, link
		}
	}
	return nil, 0
}
