package libc

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"probescript/resolver/internal/types"
)

// Strerror returns what a C library's strerror gives for an errno, if that is known.
func Strerror(library types.Libc, code int32) (string, bool) {
	if library == types.Glibc || library == types.Musl && slices.Contains(muslAsGlibc, code) {
		return glibcText(code), true
	}
	text, ok := muslTexts[code]
	return text, ok && library == types.Musl
}

// glibcText starts from Go's messages, which are the same but for the capital of the first letter.
func glibcText(code int32) string {
	text := syscall.Errno(code).Error()
	switch {
	case code == 0:
		return "Success"
	case code == 133:
		return "Memory page has hardware error"
	case strings.HasPrefix(text, "errno "):
		return fmt.Sprint("Unknown error ", code)
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// musl 1.2.3 words some numbers as glibc does, and some in its own way. It has no text for the rest, but a later release may.
var (
	muslAsGlibc = []int32{
		1, 2, 3, 4, 6, 7, 8, 9, 11, 13, 14, 15, 17, 19, 20, 21, 22, 23, 26, 27, 28, 30, 31, 32, 37, 38, 39, 42, 43, 60, 61, 63,
		67, 71, 72, 74, 77, 89, 91, 92, 93, 94, 96, 97, 100, 104, 105, 111, 112, 114, 116, 121, 123, 124, 125, 126, 127, 128,
		129, 131,
	}
	muslTexts = map[int32]string{
		5:   "I/O error",
		10:  "No child process",
		12:  "Out of memory",
		16:  "Resource busy",
		18:  "Cross-device link",
		24:  "No file descriptors available",
		25:  "Not a tty",
		29:  "Invalid seek",
		33:  "Domain error",
		34:  "Result not representable",
		35:  "Resource deadlock would occur",
		36:  "Filename too long",
		40:  "Symbolic link loop",
		62:  "Device timeout",
		75:  "Value too large for data type",
		84:  "Illegal byte sequence",
		88:  "Not a socket",
		90:  "Message too large",
		95:  "Not supported",
		98:  "Address in use",
		99:  "Address not available",
		101: "Network unreachable",
		102: "Connection reset by network",
		103: "Connection aborted",
		106: "Socket is connected",
		107: "Socket not connected",
		108: "Cannot send after socket shutdown",
		110: "Operation timed out",
		113: "Host is unreachable",
		115: "Operation in progress",
		122: "Quota exceeded",
		130: "Previous owner died",
	}
)
