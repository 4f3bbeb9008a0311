// Package endings tests that a trace is safe beside a server: each way that it can end leaves the program and the
// kernel as they were, and under overload its account is exact and its memory bounded. It has only tests.
//
// The program is testdata/server.c, which takes orders through a FIFO and reports on its own state.
package endings
