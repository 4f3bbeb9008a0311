// Package signatures tests calling conventions on generated programs.
//
// A seed gives functions with random parameters and results. The program calls each function once, and records every
// scalar that it passed or got back, as a line of the function's name, a path and a text:
//
//	f7 a0 -12
//	f7 a1.m2.3 0.25
//	f7 retval.m0 true
//
// A path is the name of a parameter, or retval, and then the keys that lead to the scalar in Lua. The text is what
// tostring gives there. The program is traced through the command, and each argument and result gets a verdict.
//
//	right  every scalar in it is as recorded
//	nil    some are nil, and the others are as recorded
//	wrong  one differs, or the call made no event, or several
//
// None may be wrong, and of those that cannot lie in a vector register, 90% must be right. With -v, the tests print
// the counts and their total, and with -nil what was not read. For a longer run, on other programs:
//
//	go test -v ./test/signatures -seed 100 -seeds 10 -functions 100
package signatures
