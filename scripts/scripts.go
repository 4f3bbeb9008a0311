// Package scripts holds the Lua tools that ship inside probescript. Each opens with the question that it answers.
package scripts

import "embed"

// Files has the tool NAME as NAME.lua.
//
//go:embed *.lua
var Files embed.FS
