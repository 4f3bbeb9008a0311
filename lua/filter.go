package lua

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/vm"
	"probescript/resolver"
	"probescript/runtime"
)

// filterOptions are the options under and sample of a query. One that is not given is left to the flag of its name.
type filterOptions struct {
	under    string
	hasUnder bool
	sample   uint64
}

// filterOption reads an entry of the table of options that is argument i. It reports false if the entry is another option.
func (a args) filterOption(i int, key, value lua.LValue, to *filterOptions) bool {
	switch key {
	case lua.LString("under"):
		spec, _ := value.(lua.LString)
		if spec == "" && value != lua.LFalse {
			a.refuse(i, `under must be a spec such as "tst:f", or false`)
		}
		to.under, to.hasUnder = string(spec), true
	case lua.LString("sample"):
		n, ok := vm.ToBits(value)
		if !ok || n < 1 || n > math.MaxInt32 {
			a.refuse(i, "sample must be a whole number from 1 up")
		}
		to.sample = n
	default:
		return false
	}
	return true
}

// filterFor returns the filter of a probe of some sites. whole is as for addProbe.
func (s *session) filterFor(a args, sites []*site, whole *query) runtime.Filter {
	var options filterOptions
	if whole != nil {
		options = whole.filter
	}
	for i, site := range sites {
		var own filterOptions
		if site.query != nil {
			own = site.query.filter
		}
		if i > 0 && own != options {
			a.fail("the sites of one probe must have the same options under and sample")
		}
		options = own
	}
	f := runtime.Filter{Under: resolver.Query{Spec: s.config.Under}, Sample: s.config.Sample, Pending: whole != nil && whole.pending}
	if options.hasUnder {
		f.Under.Spec = options.under
	}
	if options.sample != 0 {
		f.Sample = options.sample
	}
	if f.Under.Spec != "" {
		f.Under.Programs = s.commands.programs()
	}
	return f
}
