// Package panics turns a panic into an error. One that left its goroutine would end the process at once, with a
// traceback for the user, and with the probes in place.
package panics

import "fmt"

// Call calls body. It returns nil, unless that panics.
func Call(body func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v; please report it", cause)
		}
	}()
	body()
	return nil
}
