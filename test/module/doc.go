// Package module tests the shape of the module: that imports run one way, that no released Go name goes or changes, and that
// the guide lists every package. It has only tests.
//
// testdata/api.txt lists what lua, runtime, resolver and tracefs export. A release adds its new names to the list with
//
//	go test ./test/module -update
package module
