// Package containers tests what is read of maps, sets and lists against what the program itself lists.
//
// Each language has one program in testdata. It takes a mode and a seed. In the mode "fill" it brings each container to
// each of several sizes, from 0 to 5,000, by random inserts and removals. It then passes the container and a key to a function
// named show_FORM_NAME, and prints a line with these fields, between tabs:
//
//	FORM_NAME, the length, the value of that key or "absent", and the entries between spaces, each as VALUE or KEY=VALUE
//
// The form is map, multi (a map whose keys may repeat), set or list. The key of a list is an index, and only lists have an order.
//
// In the mode "race" another thread keeps changing the container. Every key and list item is then one more than a multiple of
// 1,000, and every value is its key times 3, so an entry that was never in the container shows.
//
// step.cc is such a writer that is stopped after each of its instructions.
//
// The build tag toolchains runs the programs under the other compilers and libraries. -seed gives other contents.
package containers
