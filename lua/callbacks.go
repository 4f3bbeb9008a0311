package lua

import (
	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/vm"
)

// callbacks calls the functions that a script has registered: handlers, timers and those of on_exit.
type callbacks struct {
	vm   *vm.VM
	stop *stopper

	exitHooks []*lua.LFunction
	// running says that the Lua that is running is a callback, and not the script's body or a line of the REPL.
	running bool
}

// call calls a handler or a timer's function. After a request to stop, the function has only a grace period.
func (c *callbacks) call(fn *lua.LFunction, args []lua.LValue) error {
	c.running = true
	c.stop.watch()
	_, err := c.vm.Call(fn, args...)
	c.stop.unwatch()
	if err == nil { // an interrupt that came while it was blocked in its last call must not hit the next function
		err = c.vm.TakeInterrupt()
	}
	c.running = false
	c.vm.Tidy()
	if err != nil {
		return asCallbackError(fn, err)
	}
	return nil
}

// runExitHooks calls the functions of on_exit in order, and returns their errors, of which some may be nil.
func (c *callbacks) runExitHooks() (errs []error) {
	c.running = true
	c.vm.Interrupt(nil)                     // an interrupt that found no Lua running was not meant for these
	for i := 0; i < len(c.exitHooks); i++ { // one may add another
		_, err := c.vm.Call(c.exitHooks[i])
		errs = append(errs, asCallbackError(c.exitHooks[i], err))
	}
	return errs
}
