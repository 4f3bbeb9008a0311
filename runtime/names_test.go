package runtime

import (
	"errors"
	"testing"

	"probescript/internal/plan"
	"probescript/resolver"
)

func TestAProbeErrorCallsTheFileByItsName(t *testing.T) {
	site := resolver.Site{Target: "/srv/$1", Points: []plan.Point{{Path: "/proc/7/fd/1"}}}
	err := &ProbeError{&Probe{Name: "f", Sites: []resolver.Site{site}}, errors.New("/proc/7/fd/1 is not /proc/7/fd/12")}
	want(t, "the error", []string{err.Error()}, "cannot attach f: /srv/$1 is not /proc/7/fd/12")
}
