// Package libc describes the types of the C library that have a text of their own. Linux fixes their layouts and numbers,
// which are the same on every supported CPU.
package libc

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// Formatters are what x:text tries for these types.
var Formatters = []lang.Formatter{errnoName, socketAddress}

// Type returns a type that a cast may name even if the file does not describe it, or nil.
func Type(name string) *types.Type {
	if name == sockaddr.String() {
		return sockaddr
	}
	return types.WideChar(name)
}
