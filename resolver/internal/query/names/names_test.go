package names

import (
	"testing"

	"probescript/resolver/internal/query/spec"
)

func TestFit(t *testing.T) {
	for _, test := range []struct {
		query  spec.Name
		symbol string
		want   Fit
	}{
		{"f", "f", Whole},
		{"f", "f.isra.0", Whole},
		{"f", "f.constprop.0.lto_priv.1", Whole},
		{"f", "f.llvm.123", Whole},
		{"f", "ff", None},
		{"f*", "ff", Glob},
		{`f\*`, "ff", None},
		{"t_*", "_ZZ5t_topiENKUliE_clEi", None},
		{"t_*", "_ZZ5t_topiENK3$_0clEi", None},
		{"T*", "_ZZNK1T1mEvENKUlvE_clEv", None},
		{"t_*", "_ZZ4mainEN1L6t_stepEv", Glob},
		{"t_top*::operator*", "_ZZ5t_topiENKUliE_clEi", Glob},
		{"*lambda*", "_ZZ5t_topiENKUliE_clEi", Glob},
		{"n*", "_ZN1n12_GLOBAL__N_11fEv", Glob},
		{"ns::T::m", "_ZN2ns1T1mEi", Whole},
		{"T::m", "_ZN2ns1T1mEi", Suffix},
		{"m(int)", "_ZN2ns1T1mEi", Suffix},
		{"m(long)", "_ZN2ns1T1mEi", None},
		{"v::at", "_ZN1vIiE2atEv", Whole},
		{"v<long>::at", "_ZN1vIiE2atEv", None},
		{"a::f", "_ZN1a1f17h0123456789abcdefE", Whole},
		{"_a::__f", "_ZN2_a3__f17h0123456789abcdefE", Whole},
		{"a::f", "_ZN1a2_f17h0123456789abcdefE", None},
		{"a::T::_m", "_ZN13_$LT$a..T$GT$2_m17h0123456789abcdefE", Whole},
		{"a::_f", "_RNvC1a2__f", Whole},
		{"main.(*T).M", "main.(*T).M", Whole},
		{"http.Get", "net/http.Get", Suffix},
		{"main.F", "main.F[go.shape.int]", Whole},
		{"main.(*T).M", "main.(*T[go.shape.int]).M", Whole},
		{"main.F.func*", "main.F[go.shape.struct { a int }].func1", Glob},
		{"os.(*File).Write", "example.com/os.(*File).Write", Suffix},
	} {
		q := NewQuery(test.query)
		if got := q.Fit(Source(test.symbol), test.symbol); got != test.want || got != None && !q.MayFitSymbol(test.symbol) {
			t.Errorf("%s and %s: fit %d, want %d; quick test %v", test.query, test.symbol, got, test.want, q.MayFitSymbol(test.symbol))
		}
	}
}

func TestGoWord(t *testing.T) {
	for query, want := range map[spec.Name]string{
		"os.(*File).Write": "Write", "main.(*Stack).Pop": "Stack", "net/http.Get*": "http", "*": "", "f[abcd]": "", "ns::f*": "", "f(long)": "",
	} {
		if got := NewQuery(query).GoWord(); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestIsFragment(t *testing.T) {
	for symbol, want := range map[string]bool{"f.cold": true, "f.part.0.isra.0": true, "f.isra.0": false, "main.partition": false} {
		if IsFragment(symbol) != want {
			t.Errorf("%s: want %v", symbol, want)
		}
	}
}

func TestSplitClone(t *testing.T) {
	for symbol, want := range map[string]string{
		"f": "", "cold": "", "f.1": "", "f.cold.": "", "f.cold.x": "", "f.colder": "", "f.cold.1x": "", "f.cold..1": "",
		"f.cold": ".cold", ".cold": ".cold", "f.1.cold": ".cold", "f.part.x.cold": ".cold", "part.cold": ".cold",
		"f.isra.0.1.cold.22": ".isra.0.1.cold.22", "runtime.f.abi0": ".abi0",
	} {
		if base, suffix := SplitClone(symbol); suffix != want || base+suffix != symbol {
			t.Errorf("%s is split into %q and %q; want the suffix %q", symbol, base, suffix, want)
		}
	}
}
