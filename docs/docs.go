// Package docs holds the manual, so that help() answers from the same pages that people read.
package docs

import "embed"

// Pages are the Markdown files of this folder.
//
//go:embed *.md
var Pages embed.FS
