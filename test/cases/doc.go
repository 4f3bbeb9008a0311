// Package cases runs the acceptance cases under testdata/cases through the probescript command, on the real kernel.
// It exports their builder and their judge, with which test/vm runs them in guests.
//
// A case is a txtar archive: a sentence on what makes it hard, the program's sources, and these files.
//
//	build      a shell script that makes ./t
//	trace.lua  the script under test
//	expected   what the script prints, compared word by word; a word that ends in ? may also be nil
//	command    optional: how the program is started, in the shell's words, if not as plain ./t
//	tracefs    optional: why the tracefs back end may refuse the probe or give nil
//	without    optional: the other toolchains that cannot build it, or leave out what it is about, as in
//	           "go1.16: it has generics"
//	confined   optional: why it needs uprobes that stay out of other processes
//	x86        optional: why the case cannot be run on arm64
//
// The program runs once alone and once under each back end, and each traced run gets a verdict.
//
//	right       every event and value is there, and the program behaved as it does untraced
//	incomplete  the probe was refused with a message, or a value is nil
//	WRONG       another value, a missing or extra event, a crash, or a changed program
//
// Only right passes, except that incomplete does under tracefs for a case that gives its reason. To run one case:
//
//	go test ./test/cases -run TestCases/entry/o0_prologue/bpf
package cases
