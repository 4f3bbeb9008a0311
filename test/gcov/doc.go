// Package gcov tests the bounds of counts against gcov, on libraries that Debian ships as headers.
//
// Each program under testdata is built twice: with -O2 to be traced by "probescript count", and with --coverage and no
// optimization, so that gcov counts the calls of the source. A count without a mark must be equal to gcov's, one with >=
// must not be greater, and a function that the compiler says it never inlined or folded must have no mark.
//
//	go test ./test/gcov -v
package gcov
