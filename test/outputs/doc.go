// Package outputs tests what the command writes against the programs that read it: a terminal, jq, go tool pprof, an
// XML parser and Prometheus. It has only tests.
package outputs
