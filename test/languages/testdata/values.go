package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
)

type Point struct{ X, Y int32 }

type User struct {
	Point
	Name string
	Tags []string
	Next *User
}

type Level uint8

type Namer interface{ Name() string }

type Dog struct {
	_    [0]func()
	name string
}

func (d Dog) Name() string { return d.name }

var (
	title  = "global"
	origin = Point{-1, 1}
	primes = []int{2, 3, 5}
	failed = errors.New("global error")
	kept   interface{}
)

//go:noinline
func sink(...interface{}) {}

//go:noinline
func mark() {}

//go:noinline
func scalars(a int8, b uint64, c rune, d bool, e float64, f Level, g uintptr, h complex64) int16 {
	//> main.scalars
	//  a => -8
	//  b => 18446744073709551615
	//  c => 955
	//  d => true
	//  e => ~1.5
	//  f => 3
	//  g => 4096
	//  h => ~{real=1, imag=2}
	//  title => "global"
	//  main.origin => {X=-1, Y=1}
	//  primes => {2, 3, 5}
	//  failed => {type="*errors.errorString", value={s="global error"}}
	//> main.scalars%return
	//  $retval => -16
	return int16(a) * 2
}

//go:noinline
func (p *Point) Shift(by int32) {
	//> main.(*Point).Shift%return
	//  *p => {X=3, Y=4}
	//  by => 10
	//  $exit(p.X) => 13
	p.X += by
}

//go:noinline
func (p Point) Area() int32 {
	//> main.Point.Area%return
	//  p => {X=13, Y=4}
	//  $retval => 52
	return p.X * p.Y
}

//go:noinline
func lists(s string, ints []int, bytes []byte, i int) []int {
	//> main.lists
	//  s => "héllo"
	//  s[:1] => "h"
	//  ints => {1, -2, 3}
	//  ints[i] => -2
	//  ints[3] => <unreadable>
	//  bytes => {104, 105}
	//  bytes:string => "hi"
	//  bytes[:1] => "h"
	//> main.lists%return {max_items = 1, max_string = 1}
	//  s => "h"...
	//  $retval => {-2, ...}
	return ints[i:]
}

//go:noinline
func pointers(u *User, none *User, m map[string]int, c chan int, f func(), empty []Point) *User {
	//> main.pointers
	//  *u => {Point={X=1, Y=2}, Name="ann", Tags={"x", "y"}, Next=PTR}
	//  u.Next.Name => "bob"
	//  u.Y => 2
	//  none => 0x0
	//  none.Name => <null>
	//  m => {a=1}
	//  m:raw => PTR
	//  m["a"] => 1
	//  m["b"] => <absent>
	//  c => 0x0
	//  $len(c) => 0
	//  f => PTR
	//  empty => {}
	//> main.pointers%return
	//  $retval.Name => "bob"
	return u.Next
}

//go:noinline
func unused(_ int, a string, _ bool, never int, b int) int {
	//> main.unused
	//  $arg1 => 1 if !go1_16 !go1_18 !go1_21
	//  $arg1 => ~1 if go1_21
	//  a => "a" if !go1_16
	//  a => ~"a" if go1_16
	//  $arg3 => true if !go1_16 !go1_18 !go1_21
	//  never => 4 if !go1_16
	//  never => ~4 if go1_16
	//  b => 5
	return b
}

//go:noinline
func stacked(array [3]int16, a, b, c, d string, spilled User, last int) (r [2]int, n int) {
	//> main.stacked%return
	//  array => {1, 2, 3}
	//  d => "d"
	//  spilled.Name => "ann"
	//  last => 9
	//  $retval => {{9, 3}, 4, n=2}
	//  $exit(array) => {1, 2, 3}
	return [2]int{last, int(array[2])}, len(a + b + c + d)
}

//go:noinline
func escapes(n int, p Point) (out int) {
	//> main.escapes%return
	//  n => 6
	//  p => {X=1, Y=2}
	//  $retval => 7
	kept = &n
	kept = &p
	defer func() { out++ }()
	return n
}

//go:noinline
func holds(v interface{}) {
	//> main.holds
	//  v => <null> | {type="int", value=1000} | {type="string", value="s"} | {type="main.Point", value={X=1, Y=2}} | {type="*main.Point", value={X=3, Y=4}} | {type="float64", value=2.5} | {type="map[string]int", value=<unsupported>} | {type="*main.Point", value=<null>} | {type="[]int", value=~{2, 3, 5}}
	kept = v
}

//go:noinline
func names(n Namer) string {
	//> main.names%return
	//  n => {type="main.Dog", value={name="rex"}}
	//  ((main.Dog *)n.data)->name => "rex"
	//  $retval => "rex"
	return n.Name()
}

//go:noinline
func fails(how int) (int, error) {
	//> main.fails%return
	//  $retval[0] => 0 | 1 | 2 | 3 | 4
	//  ((fs.PathError *)$retval[1].data)->Op => <null> | _ | _ | "open" | _
	//  $retval[1] => <null> | {type="*errors.errorString", value={s="plain"}} | {type="*fmt.wrapError", value={msg="in 2: global error", err={type="*errors.errorString", value={s="global error"}}}} | {type="*fs.PathError", value={Op="open", Path="missing", Err={type="syscall.Errno", value=2}}} | {type="*fmt.wrapError", value={msg="load: open missing: no such file or directory", err={type="*fs.PathError", value={Op="open", Path="missing", Err={type="syscall.Errno", value=2}}}}}
	_, err := os.Open("missing")
	return how, []error{nil, errors.New("plain"), fmt.Errorf("in %d: %w", how, failed), err, fmt.Errorf("load: %w", err)}[how]
}

//go:noinline
func several(n int) (_ int, _ string, p Point, f float64, ok bool) {
	//> main.several%return
	//  $retval => {1, "two", {X=3, Y=4}, ~5.5, true, n=5}
	return n, "two", Point{3, 4}, 5.5, true
}

//go:noinline
func closure(base int, label string) func(int) int {
	total := 0
	return func(n int) int {
		//> main.closure.func1%return
		//  n => 2
		//  base => 40 if !go1_16 !go1_18 !go1_21
		//  label => "sum" if !go1_16 !go1_18 !go1_21
		//  total => 0 if !go1_16 !go1_18 !go1_21
		//  $exit(total) => 2 if !go1_16 !go1_18 !go1_21
		//  $retval => 45
		total += n
		sink(label)
		return base + total + len(label)
	}
}

type Label string

type Padded struct {
	on   bool
	n    int
	name Label
}

//go:noinline
func pad(n int, name string) Padded {
	//> main.pad%return
	//  $retval => {on=true, n=2, name="zz"}
	return Padded{n > 0, n, Label(name)}
}

//go:noinline
func locals(n int, padded Padded) {
	text := strings.Repeat("z", n)
	numbers := make([]int, n)
	words := strings.Fields("z y")
	moved := Point{int32(n), 0}
	kept = &moved
	err := fmt.Errorf("code %d", n)
	//> HERE
	//  text => "zz"
	//  numbers => ?{0, 0}
	//  words => {"z", "y"}
	//  padded => ?{on=true, n=2, name="zz"}
	//  moved => {X=2, Y=0}
	//  err => {type="*errors.errorString", value={s="code 2"}} if !go1_16
	//  err => ?{type="*errors.errorString", value={s="code 2"}} if go1_16
	//  n => 2
	mark()
	sink(text, numbers, err, n, moved, words, padded.on, padded.n, padded.name)
}

func inlined(name string, p Padded) int {
	//> main.inlined
	//  name => ?"in"
	//  p => ?{on=true, n=2, name="zz"}
	mark()
	return len(name) + p.n
}

//go:noinline
func empties(a struct{}, b [0]int, c [1]string, d int8, errs []error, any []interface{}) (struct{}, [1]int8, int) {
	//> main.empties%return
	//  a => {}
	//  c => {"c"}
	//  d => -4
	//  errs => {<null>, {type="*errors.errorString", value={s="global error"}}}
	//  any[0] => {type="bool", value=true}
	//  $retval => {{}, {-4}, 2, n=3}
	return a, [1]int8{d}, len(errs)
}

//go:noinline
func grow(depth int) int {
	var pad [256]int
	if depth > 0 {
		pad[depth] = grow(depth - 1)
	}
	return pad[depth] + 1
}

//go:noinline
func moves(out *int, p *Point) {
	//> main.moves%return
	//  $exit(*out) => 201
	//  $exit(*p) => {X=201, Y=2}
	*out = grow(200)
	p.X = int32(*out)
}

// whoami is told the id that runtime.Stack prints.
//
//go:noinline
func whoami(id int) { sink(id) }

func announce(done chan bool) {
	var id int
	buf := make([]byte, 64)
	fmt.Sscanf(string(buf[:runtime.Stack(buf, false)]), "goroutine %d", &id)
	whoami(id)
	done <- true
}

func main() {
	sink(title, origin, primes, failed)
	scalars(-8, 1<<64-1, 'λ', true, 1.5, 3, 4096, 1+2i)
	p := Point{3, 4}
	p.Shift(10)
	p.Area()
	lists("héllo", []int{1, -2, 3}, []byte("hi"), 1)
	ann := User{Point{1, 2}, "ann", []string{"x", "y"}, &User{Name: "bob"}}
	pointers(&ann, nil, map[string]int{"a": 1}, nil, mark, nil)
	unused(1, "a", true, 4, 5)
	stacked([3]int16{1, 2, 3}, "a", "b", "c", "d", ann, 9)
	escapes(6, Point{1, 2})
	for _, v := range []interface{}{nil, 1000, "s", Point{1, 2}, &Point{3, 4}, 2.5, map[string]int{}, (*Point)(nil), primes} {
		holds(v)
	}
	names(Dog{name: "rex"})
	for how := 0; how < 5; how++ {
		fails(how)
	}
	several(1)
	closure(40, "sum")(2)
	locals(2, pad(2, "zz"))
	sink(inlined(strings.ToLower("IN"), Padded{len(primes) > 0, len(primes) - 1, Label(strings.ToLower("ZZ"))}))
	empties(struct{}{}, [0]int{}, [1]string{"c"}, -4, []error{nil, failed}, []interface{}{true})
	out, q := 0, Point{1, 2}
	moves(&out, &q)
	done := make(chan bool)
	for i := 0; i < 3; i++ {
		go announce(done)
		<-done
	}
}
