package rust

import (
	"fmt"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/libc"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// The low two bits of an io::Error say what the rest of its word is.
const (
	tagSimpleMessage = iota // a pointer to a static message
	tagCustom               // a pointer to a boxed error
	tagOs                   // an errno, in the upper half
	tagSimple               // an ErrorKind, in the upper half
)

// ioErrorText formats an io::Error as {} does.
//
// Heuristic: packed io::Error. On 64-bit CPUs the error is one tagged word, and DWARF does not describe the tags. They are
// those of Rust 1.70 to 1.96, in which the word is a repr_bitpacked::Repr. Its PhantomData names the enum that the word
// stands for, and that gives the types behind the pointers.
func ioErrorText(x lang.Operand) lang.View {
	unknown := lang.Absent{Why: loc.Unsupported("the layout of %v is not known", x.Type)}
	repr, ok := x.Find("repr", types.Struct)
	if !ok || repr.Type.Tag != "std::io::error::repr_bitpacked::Repr" || repr.Type.Size != 8 {
		return unknown
	}
	held := errorVariants(repr.Type)
	if len(held) != 4 || held["Os"] == nil || held["Simple"] == nil || held["SimpleMessage"] == nil || held["Custom"] == nil {
		return unknown
	}
	word, why := repr.Loc.Word(64, false)
	if why != nil {
		return lang.Absent{Why: why}
	}
	behind := func(tag int64, variant, member string) (lang.Operand, bool) {
		tagged := plan.Combine(plan.Eq, plan.Bits(word, 0, 2, false), plan.Const(tag))
		at := plan.If(tagged, plan.Plus(word, -tag), plan.Fail(plan.Unset))
		return lang.InMemory(held[variant].Elem(), at).Find(member, types.Struct)
	}
	message, hasMessage := behind(tagSimpleMessage, "SimpleMessage", "message")
	custom, hasCustom := behind(tagCustom, "Custom", "error")
	if custom.View = traitObjectText(custom, stringText); !hasMessage || !hasCustom || custom.View == nil {
		return unknown
	}
	kinds := held["Simple"].Enumerators
	parts := []lang.Operand{lang.Computed(types.Integer(8, false), word, nil), message, custom}
	return lang.Derived{Parts: parts, Compute: func(parts []value.Value) value.Value {
		packed := parts[0]
		switch tag := packed.Bits & 3; {
		case packed.Kind == value.KindAbsent:
			return packed
		case tag == tagOs:
			return osErrorText(x.Type.Libc, int32(packed.Bits>>32))
		case tag == tagSimple:
			return kindText(kinds[packed.Bits>>32])
		case tag == tagCustom:
			return parts[2]
		}
		return parts[1]
	}}
}

// errorVariants returns what each variant of io::error::ErrorData holds, by the variant's name.
func errorVariants(repr *types.Type) map[string]*types.Type {
	held := map[string]*types.Type{}
	for _, phantom := range repr.Layout().Members {
		for _, data := range phantom.Type.Layout().Params {
			for _, v := range data.Layout().Variants {
				if fields := v.Type.Fields(); len(fields) == 1 {
					held[v.Name] = fields[0].Type
				}
			}
		}
	}
	return held
}

func osErrorText(library types.Libc, code int32) value.Value {
	text, ok := libc.Strerror(library, code)
	if !ok {
		return value.Value{Why: value.Reason(loc.Unsupported("it is os error %d, and how the program's C library words that is not known", code))}
	}
	return value.Value{Kind: value.KindString, Text: fmt.Sprintf("%s (os error %d)", text, code)}
}

func kindText(kind string) value.Value {
	text, ok := kindTexts[kind]
	if !ok {
		return value.Value{Why: value.Reason(loc.Unsupported("the text of the ErrorKind %q is not known", kind))}
	}
	return value.Value{Kind: value.KindString, Text: text}
}

// kindTexts is how each ErrorKind is displayed.
var kindTexts = map[string]string{
	"AddrInUse":               "address in use",
	"AddrNotAvailable":        "address not available",
	"AlreadyExists":           "entity already exists",
	"ArgumentListTooLong":     "argument list too long",
	"BrokenPipe":              "broken pipe",
	"ConnectionAborted":       "connection aborted",
	"ConnectionRefused":       "connection refused",
	"ConnectionReset":         "connection reset",
	"CrossesDevices":          "cross-device link or rename",
	"Deadlock":                "deadlock",
	"DirectoryNotEmpty":       "directory not empty",
	"ExecutableFileBusy":      "executable file busy",
	"FileTooLarge":            "file too large",
	"FilesystemLoop":          "filesystem loop or indirection limit (e.g. symlink loop)",
	"FilesystemQuotaExceeded": "filesystem quota exceeded",
	"HostUnreachable":         "host unreachable",
	"InProgress":              "in progress",
	"Interrupted":             "operation interrupted",
	"InvalidData":             "invalid data",
	"InvalidFilename":         "invalid filename",
	"InvalidInput":            "invalid input parameter",
	"IsADirectory":            "is a directory",
	"NetworkDown":             "network down",
	"NetworkUnreachable":      "network unreachable",
	"NotADirectory":           "not a directory",
	"NotConnected":            "not connected",
	"NotFound":                "entity not found",
	"NotSeekable":             "seek on unseekable file",
	"Other":                   "other error",
	"OutOfMemory":             "out of memory",
	"PermissionDenied":        "permission denied",
	"QuotaExceeded":           "quota exceeded",
	"ReadOnlyFilesystem":      "read-only filesystem or storage medium",
	"ResourceBusy":            "resource busy",
	"StaleNetworkFileHandle":  "stale network file handle",
	"StorageFull":             "no storage space",
	"TimedOut":                "timed out",
	"TooManyLinks":            "too many links",
	"Uncategorized":           "uncategorized error",
	"UnexpectedEof":           "unexpected end of file",
	"Unsupported":             "unsupported",
	"WouldBlock":              "operation would block",
	"WriteZero":               "write zero",
}
