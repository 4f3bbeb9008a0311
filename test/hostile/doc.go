// Package hostile tests the command on input that it must not trust: damaged binaries, input past the stated limits,
// and files and names that a traced program controls. It has only tests.
//
// To try other damage than that of every run:
//
//	go test ./test/hostile -run Damaged -artifacts -seed 2
package hostile
