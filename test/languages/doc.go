// Package languages tests, through the command, every kind of value that can be captured in C, C++, Rust and Go.
//
// Each language has one program in testdata, and its comments are the table of what to expect:
//
//	//> f%return {max_items = 2}     a probe, with its options; HERE is the next line of code
//	//  $retval => {x=1, y=~2.5}     an expression, and its value as print(e) shows it
//	//  n => 1 | 2                   the values at several hits
//	//  big => 7 if !i386            only in the builds that have, or lack, a tag
//
// In a value, PTR is any pointer but null and _ is anything. A ~ marks what may be unsupported, because it can lie in a
// vector register, and a ? what an optimized build may have dropped. Under tracefs any part may be unsupported or cut
// short, but none may be wrong. With -v, the tests list what was not read.
//
// The build tag toolchains runs the tables under other compilers and libraries. It also adds oddities_test.go and
// releases_test.go, whose programs have flags, shapes or version strings that a rule must not be applied to.
package languages
