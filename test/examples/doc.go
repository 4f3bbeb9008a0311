// Package examples tests the scripts of the manual's worked examples, on the real programs that they are about.
package examples
