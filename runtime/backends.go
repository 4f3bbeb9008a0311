package runtime

import (
	"fmt"
	"slices"
	"strings"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/runtime/internal/backend/tracefs"
)

// drivers are all the back ends, in the order that auto tries them. Nothing else in this package names one.
var drivers = backend.Drivers{bpf.Driver, tracefs.Driver, ptrace.Driver}

const auto = "auto"

// Backends returns the names of the back ends, in the order that "auto" tries them.
func Backends() []string { return drivers.Names() }

// BackendsOn is Backends for those that are built on one of these interfaces of the kernel: "bpf", "tracefs" or "ptrace".
func BackendsOn(facilities ...string) []string {
	return drivers.Where(func(d *backend.Driver) bool { return slices.Contains(facilities, d.Facility) }).Names()
}

// driverNamed returns the back end that a Config asks for, which is nil for auto.
func driverNamed(name string) (*backend.Driver, error) {
	if name == "" || name == auto {
		return nil, nil
	}
	if i := slices.Index(Backends(), name); i >= 0 {
		return drivers[i], nil
	}
	return nil, fmt.Errorf("%w: there is no back end %q; choose one of %s, %s", ErrConfig, name, auto, strings.Join(Backends(), ", "))
}
