package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
)

var kept []interface{}

//go:noinline
func report(want string, err error) { kept = append(kept, want, err) }

var random = rand.New(rand.NewSource(1))

func pick[T any](among ...T) T { return among[random.Intn(len(among))] }

func word() string { return pick("", "a", "tcp", "a \"b\"\n", "é\xff", "日本") }

func address() net.Addr {
	ip := pick(nil, net.IP{1, 2, 3, 4}, net.IPv4(5, 6, 7, 8), net.IPv6loopback, net.IP{9})
	pipe, _ := net.Pipe()
	return pick[net.Addr](nil, &net.TCPAddr{IP: ip, Port: 80, Zone: word()}, &net.UDPAddr{IP: ip}, &net.IPAddr{IP: ip, Zone: word()},
		&net.UnixAddr{Name: word()}, pipe.LocalAddr())
}

func tree(depth int) error {
	if depth == 0 {
		return pick[error](io.EOF, syscall.Errno(random.Intn(116)), net.ErrClosed, os.ErrDeadlineExceeded, context.DeadlineExceeded,
			&net.DNSError{Name: word(), Server: word(), Err: word()}, &net.AddrError{Addr: word(), Err: word()},
			&net.ParseError{Type: word(), Text: word()}, net.UnknownNetworkError(word()), net.InvalidAddrError(word()),
			url.EscapeError(word()), url.InvalidHostError(word()), &http.MaxBytesError{}, http.ErrNotSupported,
			json.Unmarshal([]byte("{"), new(int)), fmt.Errorf("%w, %w", io.EOF, io.EOF))
	}
	inner := tree(depth - 1)
	if random.Intn(4) == 0 {
		return errors.Join(inner, pick(nil, inner, tree(random.Intn(depth))), pick(nil, tree(0)))
	}
	return pick[error](&os.PathError{Op: word(), Path: word(), Err: inner}, &os.LinkError{Op: word(), Old: word(), New: word(), Err: inner},
		&url.Error{Op: word(), URL: word(), Err: inner}, os.NewSyscallError(word(), inner),
		&net.OpError{Op: word(), Net: word(), Source: address(), Addr: address(), Err: inner})
}

func main() {
	for i := 0; i < 300; i++ {
		err := tree(i % 6)
		report(err.Error(), err)
	}
	var left, right error
	var wide []error
	for i := 0; i < 40; i++ {
		left, right = errors.Join(left, syscall.Errno(i)), errors.Join(syscall.Errno(i), right)
		wide = append(wide, io.EOF, io.EOF, io.EOF, io.EOF, io.EOF, io.EOF)
	}
	report(left.Error(), left)

	cycle := &os.SyscallError{Syscall: "x"}
	cycle.Err = cycle
	endless := ""
	for len(endless) < 3000 {
		endless += "x: "
	}
	report(endless, cycle)
	report(errors.Join(wide...).Error(), errors.Join(wide...))
	report(right.Error(), right)
}
