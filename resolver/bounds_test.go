package resolver

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"probescript/internal/bound"
	"probescript/test/fixture"
)

func doubts(r Result) string {
	var all []string
	for _, site := range slices.Concat(r.Sites, r.Unseen) {
		all = append(all, site.Doubts...)
	}
	return strings.Join(all, "\n")
}

func weakest(r Result) (kind bound.Kind) {
	for _, site := range slices.Concat(r.Sites, r.Unseen) {
		kind = max(kind, site.Bound.Kind)
	}
	return kind
}

const hiddenCalls = `#define KEEP __attribute__((noinline))
volatile int sink;
struct node { struct node *left, *right; };
KEEP void kept(int n) {
  sink = n;
}
KEEP static void cloned(int n, int unused) { sink = n + 1; }
void both(int n) { sink = n + 2; }
int version(void) { return 3; }
int uncalled(struct node *n) { return n->left != 0; }
KEEP void loops(struct node *n) {
  while (n)
    sink++, n = n->left;
}
KEEP void walk(struct node *n) {
  if (!n)
    return;
  walk(n->left);
  sink++;
  walk(n->right);
}
KEEP void recurses(struct node *n) {
  if (n)
    recurses(n->left), sink++;
}
int main(int argc, char **argv) {
  kept(argc), cloned(argc, 1), both(argc);
  loops((void *)argv), walk((void *)argv), recurses((void *)argv);
  return version() - 3;
}`

func TestBoundsOfSites(t *testing.T) {
	optimized := map[string]bound.Kind{
		"kept": bound.Exact, "kept%return": bound.Exact, "kept+0": bound.Exact, "cloned": bound.Exact, "uncalled": bound.Exact,
		"loops": bound.Exact, "recurses": bound.Exact, "walk": bound.AtLeast,
		"both": bound.About, "both%return": bound.AtLeast, "version%return": bound.AtLeast, "kept:1": bound.About,
	}
	plain := map[string]bound.Kind{}
	for point := range optimized {
		plain[point] = bound.Exact
	}
	for flags, want := range map[string]map[string]bound.Kind{
		"-g -O2": optimized, "-g -O0": plain, "-O0": {"kept": bound.Exact}, "-O2": {"both": bound.AtLeast},
		"-O2 -fno-omit-frame-pointer": {"walk": bound.AtLeast},
	} {
		for _, compiler := range []string{"gcc", "clang"} {
			path := fixture.C(t, compiler+" "+flags, hiddenCalls)
			for point, kind := range want {
				if result, err := New(Config{}).Resolve(Query{Spec: path + ":" + point}); err != nil || weakest(result) != kind {
					t.Errorf("%s %s, %s: %q, want %q; doubts %q, error %v", compiler, flags, point, weakest(result), kind, doubts(result), err)
				}
			}
		}
	}
}

func TestBoundsWithoutTheSource(t *testing.T) {
	for _, compiler := range []string{"gcc -g -O2", "clang -g -O2"} {
		path := fixture.C(t, compiler, hiddenCalls)
		fixture.Must(t, os.Remove(filepath.Join(filepath.Dir(path), "t.c")))
		for point, isExact := range map[string]bool{"kept": true, "recurses": true, "walk": false, "version": false} {
			if result, err := New(Config{}).Resolve(Query{Spec: path + ":" + point}); err != nil || (weakest(result) == bound.Exact) != isExact {
				t.Errorf("%s, %s: %q; doubts %q, error %v", compiler, point, weakest(result), doubts(result), err)
			}
		}
	}
}

func TestAFunctionWithNoSiteIsUnseen(t *testing.T) {
	path := fixture.C(t, "gcc -g -O2", `volatile int sink;
static void f_inlined(void) { sink = 1; }
__attribute__((noinline)) void f_kept(void) { sink = 2; }
__attribute__((noinline)) void f_refused(void) { for (;;) sink = 3; }
int main(void) { f_inlined(), f_kept(), f_refused(); }`)
	result, err := New(Config{}).Resolve(Query{Spec: path + ":f_*%return"})
	fixture.Must(t, err)
	var unseen []string
	for _, site := range result.Unseen {
		unseen = append(unseen, site.Func+" "+site.Bound.Kind.String())
	}
	if !slices.Equal(unseen, []string{"f_inlined at_least", "f_refused at_least"}) || len(result.Sites) != 1 || result.Sites[0].Bound != (Bound{}) {
		t.Errorf("unseen %q, sites %v", unseen, result.Sites)
	}
}

func TestAStaticFunctionThatGCCFoldedBoundsBoth(t *testing.T) {
	path := fixture.C(t, "gcc -g -O2", `volatile int sink;
__attribute__((noinline)) static void f_one(int n) { sink = n * 77; }
__attribute__((noinline)) static void f_two(int n) { sink = n * 77; }
int main(int argc, char **argv) { f_one(argc), f_two(argc + 1); }`)
	result, err := New(Config{}).Resolve(Query{Spec: path + ":f_*"})
	all := slices.Concat(result.Sites, result.Unseen)
	if err != nil || len(all) != 2 || all[0].Bound.Kind != bound.About || all[1].Bound.Kind == bound.Exact {
		t.Errorf("sites %v, error %v", all, err)
	}
}

func TestAGoCallThatWasInlinedAndLeftNoCodeIsNotExact(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.go": `package main

func empty() {}

//go:noinline
func kept() { println() }

var hook = empty

func main() { defer empty(); empty(); hook(); kept() }`})
	for flags, exact := range map[string]bool{"-ldflags=-w": false, "-gcflags=-N": false, "-gcflags='-N -l'": true} {
		fixture.Sh(t, dir, "go build -o t "+flags+" t.go")
		for name, want := range map[string]bool{"main.empty": exact, "main.kept": true} {
			result, err := New(Config{}).Resolve(Query{Spec: dir + "/t:" + name})
			if err != nil || (weakest(result) == bound.Exact) != want {
				t.Errorf("%s, %s: doubts %q, error %v", flags, name, doubts(result), err)
			}
		}
	}
}

func TestAGuardedStaticIsNoRecursion(t *testing.T) {
	path := fixture.C(t, "g++ -g -O2", `struct Env { Env(); ~Env(); int n; };
volatile int sink;
__attribute__((noipa)) Env::Env() { n = sink; }
__attribute__((noipa)) Env::~Env() { sink = n; }
__attribute__((noinline)) Env *shared() {
  static Env env;
  return &env;
}
int main() { return shared()->n; }`)
	fixture.Must(t, os.Remove(filepath.Join(filepath.Dir(path), "t.c")))
	if result, err := New(Config{}).Resolve(Query{Spec: path + ":shared"}); err != nil || weakest(result) != bound.Exact {
		t.Errorf("doubts %q, error %v", doubts(result), err)
	}
}

func TestResolvingCanBeInterruptedAtEachStage(t *testing.T) {
	r, path := New(Config{}), fixture.C(t, "gcc -g -O2", hiddenCalls)
	for limit := 0; ; limit++ {
		polls := 0
		result, err := r.Resolve(Query{Spec: path + ":*%return", Interrupted: func() bool { polls++; return polls > limit }})
		if polls <= limit {
			if err != nil || polls < len(result.Sites) {
				t.Errorf("%d polls for %d sites, error %v", polls, len(result.Sites), err)
			}
			return
		}
		if !errors.Is(err, ErrInterrupted) {
			t.Fatalf("after %d polls: %v", limit, err)
		}
	}
}
