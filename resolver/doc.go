// Package resolver turns a spec such as "tst:f" and expressions such as "req->len" into sites: instructions in a
// file, each with a plan that captures those values there.
//
// It only reads files. It makes no call into the kernel's tracing, and takes the registers and the word size from
// the target's ELF header, so it serves any supported CPU on any host.
//
// [Resolver.Resolve] opens the files that the spec names, asks package sites where the probes go, and asks package
// planner for their plans:
//
//	resolver.go    the exported types
//	resolve.go     the steps of a query, and its warnings
//	target.go      opening programs and libraries
//	sigbus.go      recovering when a mapped file is truncated
//	release.go     freeing what was decoded from large files
//	bounds.go      how the count of a site may be off
//	uretprobe.go   when the kernel's return probe is safe
//	standalone.go  sites for other tracers, which keep no state between hits
//
// A TARGET may also be in the kernel:
//
//	kernel.go          opening vmlinux and modules
//	running_kernel.go  what the running kernel says of itself in /proc and /sys
//	live_kernel.go     targets that no file describes: functions without DWARF (kallsyms.go), and tracepoint.go
//
// The other files answer questions without making sites:
//
//	list.go, lines.go, ptype.go   the functions, lines and types of a target
//	complete*.go                  completion at the prompt
//	stack.go, kernel_stack.go     the frames of a captured stack
//	dlopen.go                     whether a newly mapped file is the one that a query waits for
//	hugepages.go, userfaultfd.go  whether a program does something that interferes with probes
package resolver
