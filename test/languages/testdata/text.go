package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

type State int8

const (
	Broken State = iota - 1
	Idle
	Busy
	lastState = Busy
)

type Count int

type Job struct {
	Since   time.Time
	Until   *time.Time
	Timeout time.Duration
	Peer    net.IP
	States  []State
	Count   Count
	Addr    *net.TCPAddr
	Errno   syscall.Errno
}

// Step has an Error method of its own.
type Step struct {
	N   int
	Err error
}

func (s *Step) Error() string { return "step" }

type Empty struct{}

type Boxed struct{ P *int }

var kept interface{}

//go:noinline
func texts(j *Job, d time.Duration) {
	//> main.texts
	//  j.Since:text => "2020-02-03T03:05:06.000000007Z" | "0001-01-01T00:00:00Z"
	//  j.Until:text => "2031-01-01T00:00:00Z" | <null>
	//  j.Timeout:text => "1.5s" | "0s"
	//  d:text => "-1h0m0.001s" | "1µs"
	//  j.Peer:text => "127.0.0.1" | "2001:db8::1"
	//  j.States[0]:text => Busy | Broken
	//  j.States[1]:text => Idle | 7
	//  j.Count:text => <unsupported> | <unsupported>
	//  j.Addr:text => "[fe80::1%lo]:80" | <null>
	//  j.Errno:text => "broken pipe" | "errno 999"
	kept = j
}

//go:noinline
func message(err error) {
	//> main.message%return
	//  err:text => <null> | "EOF" | "load: EOF" | "open a.conf: no such file or directory" | "context canceled" | "context deadline exceeded" | "read tcp 10.0.0.1:1->10.0.0.2:2: i/o timeout" | "Get \"http://é/\": dial udp :53: connect: connection refused" | "dial: lookup a on b: no such host" | "strconv.Atoi: parsing \"x\\n\": invalid syntax" | "exec: \"ls\": link a b: address c: bad" | <unsupported> | <unsupported> | "wrapped: step" | <null>
	kept = err
}

//go:noinline
func cut(err error) {
	//> main.cut {max_string = 4}
	//  err:text => "open a.co"...
	kept = err
}

//go:noinline
func asserts(v interface{}) {
	//> main.asserts%return
	//  v.(*main.Step).N => 3 | <absent> | <absent> | <absent> | <absent> | <absent> | <absent> | <null>
	//  v.(string) => <absent> | "s" | <absent> | <absent> | <absent> | <absent> | <absent> | <absent>
	//  v.([]byte) => <absent> | <absent> | {1, 2} | <absent> | <absent> | <absent> | <absent> | <absent>
	//  v.(main.Empty) => <absent> | <absent> | <absent> | {} | <absent> | <absent> | <absent> | <absent>
	//  v.(main.Boxed) => <absent> | <absent> | <absent> | <absent> | {P=PTR} | <absent> | <absent> | <absent>
	//  v.(time.Duration):text => <absent> | <absent> | <absent> | <absent> | <absent> | "1s" | <absent> | <absent>
	//  v.(*main.Step).Err.(*fs.PathError).Path => "p" | <absent> | <absent> | <absent> | <absent> | <absent> | <absent> | <null>
	//  $type(v) => "*main.Step" | "string" | "[]uint8" | "main.Empty" | "main.Boxed" | "time.Duration" | <null> | "*main.Step"
	kept = v
}

//go:noinline
func chain(err error) {
	//> main.chain
	//  err => {type="*main.Step", value={N=4, Err={type="*main.Step", value={N=3, Err={type="*main.Step", value={N=2, Err={type="*main.Step", value={N=1, Err={type="*fs.PathError", value={Op="o", Path="p", Err={type="syscall.Errno", value=2}}}}}}}}}}}
	kept = err
}

func main() {
	until := time.Now() // which has a monotonic reading, and so another encoding
	until = until.Add(time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC).Sub(until))
	texts(&Job{
		time.Date(2020, 2, 3, 4, 5, 6, 7, time.FixedZone("CET", 3600)), &until, 1500 * time.Millisecond, net.IPv4(127, 0, 0, 1),
		[]State{lastState, Idle}, 1, &net.TCPAddr{IP: net.ParseIP("fe80::1"), Port: 80, Zone: "lo"}, syscall.EPIPE,
	}, -time.Hour-time.Millisecond)
	texts(&Job{Peer: net.ParseIP("2001:db8::1"), States: []State{Broken, 7}, Errno: 999}, time.Microsecond)

	_, missing := os.Open("a.conf")
	_, syntax := strconv.Atoi("x\n")
	from, to := &net.TCPAddr{IP: net.IP{10, 0, 0, 1}, Port: 1}, &net.TCPAddr{IP: net.IPv4(10, 0, 0, 2), Port: 2}
	refused := &net.OpError{Op: "dial", Net: "udp", Addr: &net.UDPAddr{Port: 53}, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	for _, err := range []error{
		nil, io.EOF, fmt.Errorf("load: %w", io.EOF), missing, context.Canceled, context.DeadlineExceeded,
		&net.OpError{Op: "read", Net: "tcp", Source: from, Addr: to, Err: os.ErrDeadlineExceeded},
		&url.Error{Op: "Get", URL: "http://é/", Err: refused},
		&net.OpError{Op: "dial", Err: &net.DNSError{Name: "a", Server: "b", Err: "no such host"}}, syntax,
		&exec.Error{Name: "ls", Err: &os.LinkError{Op: "link", Old: "a", New: "b", Err: &net.AddrError{Addr: "c", Err: "bad"}}},
		&Step{}, os.NewSyscallError("read", &Step{}), fmt.Errorf("wrapped: %w", &Step{}), (*os.PathError)(nil),
	} {
		message(err)
	}
	cut(missing)

	var err error = &os.PathError{Op: "o", Path: "p", Err: syscall.ENOENT}
	for _, v := range []interface{}{&Step{3, err}, "s", []byte{1, 2}, Empty{}, Boxed{new(int)}, time.Second, nil, (*Step)(nil)} {
		asserts(v)
	}
	for n := 1; n <= 4; n++ {
		err = &Step{n, err}
	}
	chain(err)
}
