package golang

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"probescript/internal/value"
)

// A printer does what the Error or String method of one type does.
type printer struct {
	// members are those that the method reads. The name itself stands for the whole value.
	members []string
	// print takes their values. That of an interface is its text, and that of a slice of them is a list of texts.
	print func(members []value.Value) value.Value
}

const itself = "."

// printers has the types of the standard library whose text is known, by their full names. To add one, check that its
// method is the same in all the supported releases.
var printers = map[string]printer{
	"string":                               pattern("%s", itself),
	"context.deadlineExceededError":        pattern("context deadline exceeded"),
	"*encoding/json.SyntaxError":           pattern("%s", "msg"),
	"*errors.errorString":                  pattern("%s", "s"),
	"*errors.joinError":                    {[]string{"errs"}, joinedErrors},
	"*fmt.wrapError":                       pattern("%s", "msg"),
	"*fmt.wrapErrors":                      pattern("%s", "msg"),
	"*internal/poll.DeadlineExceededError": pattern("i/o timeout"),
	"internal/poll.errNetClosing":          pattern("use of closed network connection"),
	"*io/fs.PathError":                     pattern("%s %s: %s", "Op", "Path", "Err"),
	"*net.AddrError":                       {[]string{"Addr", "Err"}, addrError},
	"*net.DNSError":                        {[]string{"Name", "Server", "Err"}, dnsError},
	"net.InvalidAddrError":                 pattern("%s", itself),
	"*net.IPAddr":                          {[]string{"IP", "Zone"}, host},
	"*net.OpError":                         {[]string{"Op", "Net", "Source", "Addr", "Err"}, opError},
	"*net.ParseError":                      pattern("invalid %s: %s", "Type", "Text"),
	"*net.TCPAddr":                         {[]string{"IP", "Zone", "Port"}, hostAndPort},
	"*net.UDPAddr":                         {[]string{"IP", "Zone", "Port"}, hostAndPort},
	"*net.UnixAddr":                        pattern("%s", "Name"),
	"net.UnknownNetworkError":              pattern("unknown network %s", itself),
	"net.canceledError":                    pattern("operation was canceled"),
	"net.pipeAddr":                         pattern("pipe"),
	"*net.timeoutError":                    pattern("i/o timeout"),
	"*net/http.MaxBytesError":              pattern("http: request body too large"),
	"*net/http.ProtocolError":              pattern("%s", "ErrorString"),
	"*net/http.httpError":                  pattern("%s", "err"),
	"*net/http.timeoutError":               pattern("%s", "err"),
	"net/http.tlsHandshakeTimeoutError":    pattern("net/http: TLS handshake timeout"),
	"*net/url.Error":                       pattern("%s %q: %s", "Op", "URL", "Err"),
	"net/url.EscapeError":                  pattern("invalid URL escape %q", itself),
	"net/url.InvalidHostError":             pattern("invalid character %q in host name", itself),
	"*os.LinkError":                        pattern("%s %s %s: %s", "Op", "Old", "New", "Err"),
	"*os.SyscallError":                     pattern("%s: %s", "Syscall", "Err"),
	"*os/exec.Error":                       pattern("exec: %q: %s", "Name", "Err"),
	"runtime.errorString":                  pattern("runtime error: %s", itself),
	"runtime.plainError":                   pattern("%s", itself),
	"*strconv.NumError":                    pattern("strconv.%s: parsing %q: %s", "Func", "Num", "Err"),
	"syscall.Errno":                        ofNumber(errnoText),
	"time.Duration":                        ofNumber(durationText),
}

// pattern returns the printer that puts some members in place of each %s and %q.
func pattern(format string, members ...string) printer {
	return printer{members, func(values []value.Value) value.Value { return sprintf(format, values...) }}
}

func ofNumber(format func(value.Value) value.Value) printer {
	return printer{[]string{itself}, func(values []value.Value) value.Value {
		if values[0].Kind == value.KindAbsent {
			return values[0]
		}
		return format(values[0])
	}}
}

// sprintf puts texts in place of each %s and %q. It is absent if one of them is, and ends with one that was cut short.
func sprintf(format string, texts ...value.Value) value.Value {
	var pieces []value.Value
	for _, text := range texts {
		before, after, _ := strings.Cut(format, "%")
		if after[0] == 'q' {
			text = quoted(text)
		}
		pieces, format = append(pieces, literal(before), text), after[1:]
	}
	return concat(append(pieces, literal(format))...)
}

func concat(pieces ...value.Value) value.Value {
	var all strings.Builder
	for _, piece := range pieces {
		all.WriteString(piece.Text)
		switch {
		case piece.Why.Code == value.CodeTruncated && all.Len() > 0:
			return value.Value{Kind: value.KindString, Text: all.String(), Why: piece.Why}
		case piece.Why.Code != "":
			return value.Value{Why: piece.Why}
		}
	}
	return literal(all.String())
}

// quoted is strconv.Quote. That escapes the characters that its release's Unicode tables lack, so only those of some long
// complete blocks are accepted: Latin, Greek, Cyrillic, punctuation, kana, the unified ideographs and Hangul.
func quoted(text value.Value) value.Value {
	stable := [][2]rune{{0, 0x52f}, {0x1e00, 0x2064}, {0x3000, 0x30ff}, {0x4e00, 0x9fef}, {0xac00, 0xd7a3}, {0xfffd, 0xfffd}}
	if text.Why.Code != "" {
		return value.Value{Why: text.Why}
	}
	for _, r := range text.Text {
		if !slices.ContainsFunc(stable, func(block [2]rune) bool { return r >= block[0] && r <= block[1] }) {
			return unsupported("how " + strconv.QuoteRuneToASCII(r) + " is quoted may depend on the release of Go")
		}
	}
	return literal(strconv.Quote(text.Text))
}

// optional is sprintf, but gives nothing for an empty string.
func optional(format string, text value.Value) value.Value {
	if text.Text == "" {
		return text
	}
	return sprintf(format, text)
}

func unsupported(sentence string) value.Value {
	return value.Value{Why: value.Reason{Code: value.CodeUnsupported, Sentence: sentence}}
}

func joinedErrors(m []value.Value) value.Value {
	if m[0].Kind == value.KindAbsent {
		return m[0]
	}
	var pieces []value.Value
	for i, text := range m[0].Items {
		if i > 0 {
			pieces = append(pieces, literal("\n"))
		}
		pieces = append(pieces, text)
	}
	return concat(pieces...)
}

func addrError(m []value.Value) value.Value { return concat(optional("address %s: ", m[0]), m[1]) }

func dnsError(m []value.Value) value.Value {
	return sprintf("lookup %s%s: %s", m[0], optional(" on %s", m[1]), m[2])
}

func opError(m []value.Value) value.Value {
	pieces, separator := []value.Value{m[0], optional(" %s", m[1])}, " "
	for _, address := range m[2:4] {
		switch address.Why {
		case NilInterface:
			continue
		case notReached: // so it may be nil
			pieces = append(pieces, address)
		default:
			pieces = append(pieces, literal(separator), address)
		}
		separator = "->"
	}
	return concat(append(pieces, literal(": "), m[4])...)
}

// host formats an IP address and its zone.
func host(m []value.Value) value.Value {
	ip := m[0]
	if ip.Text != "" {
		ip = ipText(ip)
	}
	if m[1].Text == "" {
		return concat(ip, m[1])
	}
	return concat(ip, literal("%"), m[1])
}

func hostAndPort(m []value.Value) value.Value {
	name, port := host(m), m[2]
	switch {
	case name.Why.Code != "":
		return value.Value{Why: name.Why}
	case port.Kind == value.KindAbsent:
		return port
	}
	return literal(net.JoinHostPort(name.Text, strconv.FormatInt(int64(port.Bits), 10)))
}

// errnoText formats a syscall.Errno. The tables of all releases and CPUs agree, but for ESTALE and EHWPOISON.
func errnoText(errno value.Value) value.Value {
	const stale, hardwarePoison = 116, 133
	if errno.Bits == stale || errno.Bits == hardwarePoison {
		return unsupported("the text of errno " + strconv.FormatUint(errno.Bits, 10) + " depends on the CPU and on the release of Go")
	}
	return literal(syscall.Errno(errno.Bits).Error())
}

func durationText(nanoseconds value.Value) value.Value {
	return literal(time.Duration(nanoseconds.Bits).String())
}
