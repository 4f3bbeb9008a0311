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
	mappings := u.mappings(find)
	for _, code := range near {
		file, offset := mappings(code)
		if file == nil || file == unwind.Unknown {
			continue
		}
		link, ok := file.Image.CodeAddress(offset)
		link += addr.Link(at - code)
		if _, loaded := file.Image.LoadAt(link); !ok || !loaded {
			continue
		}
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
