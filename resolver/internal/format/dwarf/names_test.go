package dwarf

import (
	"debug/dwarf"
	"fmt"
	"path"
	"slices"
	"testing"

	"probescript/test/fixture"
)

func TestFindsInlinedCallsButNotDiscardedOnes(t *testing.T) {
	for _, compiler := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -g -flto", "clang -gdwarf-4 -fuse-ld=lld", "clang -gdwarf-5 -fuse-ld=lld", "gcc -g -fuse-ld=gold"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			d := open(t, build(t, compiler+" -O2 -ffunction-sections -Wl,--gc-sections"+link))
			var calls []string
			for _, f := range d.Functions(is("twice")) {
				calls = append(calls, fmt.Sprintf("%s:%d from %s:%d", path.Base(f.DeclFile()), f.DeclLine(), path.Base(f.CallFile()), f.CallLine()))
				inside := slices.IndexFunc(d.UnitAt(f.Ranges()[0].Low).Lines().Rows, func(r Row) bool { return slices.Contains(d.ScopesAt(r.Address), f) })
				if inside < 0 {
					t.Errorf("no row lies in the scope of %v", f)
				}
			}
			slices.Sort(calls)
			if want := []string{"t.h:4 from a.c:8", "t.h:4 from b.c:3"}; !slices.Equal(slices.Compact(calls), want) {
				t.Errorf("got %q, want %q", calls, want)
			}
			if found := d.Functions(is("unused")); len(found) > 0 || d.UnitAt(0) != nil {
				t.Errorf("found the discarded %v", found)
			}
			for _, u := range d.Units() {
				if slices.ContainsFunc(u.Lines().Rows, func(r Row) bool { return path.Base(r.File) == "a.c" && r.Line == 4 && r.IsStmt }) {
					t.Error("the discarded function has rows")
				}
			}
			if sinks := d.Variables(is("sink")); len(sinks) == 0 || sinks[0].IsDeclaration() || len(d.Variables(is("calls"))) > 0 {
				t.Errorf("sink is %v, and calls is %v", sinks, d.Variables(is("calls")))
			}
			if sites := slices.Collect(d.Functions(is("_start"))[0].CallSites()); len(sites) != 1 {
				t.Errorf("_start has the call sites %v, want one", sites)
			}
		})
	}
}

func TestQualifiedNames(t *testing.T) {
	const source = `namespace net { struct Conn { struct Peer { int fd; } peer; static int open; int send(int); };
int Conn::open; int Conn::send(int n) { return n + peer.fd; } namespace { int hidden; } int get() { return hidden++; } }
int main() {}`
	for _, compiler := range []string{"g++ -g", "clang++ -g", "g++ -g -fdebug-types-section", "clang++ -g -fdebug-types-section"} {
		d := open(t, fixture.C(t, compiler+" -x c++", source))
		var got []string
		for _, die := range slices.Concat(d.Functions(is("send")), d.Variables(is("open")), d.Variables(is("hidden")), d.Types(is("Peer"), dwarf.TagStructType)) {
			got = append(got, die.QualifiedName())
		}
		if want := []string{"net::Conn::send", "net::Conn::open", "net::(anonymous namespace)::hidden", "net::Conn::Peer"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", compiler, got, want)
		}
		if name := d.Functions(is("send"))[0].LinkageName(); name != "_ZN3net4Conn4sendEi" {
			t.Errorf("%s: the linkage name is %q", compiler, name)
		}
	}
}
