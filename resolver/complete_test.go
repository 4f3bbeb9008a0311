package resolver

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"probescript/test/fixture"
)

func programAt(path string) Programs { return Programs{Executables: []File{{Name: path, Path: path}}} }

func wantNames(t *testing.T, text string, got Completion, want string) {
	t.Helper()
	if strings.Join(got.Names, " ") != want || !strings.HasSuffix(text, got.Word) {
		t.Errorf("%q: got %q, want %q", text, got, want)
	}
}

func TestCompleteCxx(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"shop.cc": `
		#include <memory>
		namespace shop {
		struct Base { int weight; };
		struct Item : Base { union { int width; char code; }; Item *next; };
		static inline int weigh_twice(Item *item) { return 2 * item->weight; }
		__attribute__((noinline)) int weigh(std::unique_ptr<Item> &owned, Item *items, int) { return weigh_twice(items) + owned->width; }
		}
		int weekly_total;
		int main() { auto p = std::make_unique<shop::Item>(); return shop::weigh(p, p.get(), weekly_total); }`})
	fixture.Sh(t, dir, "g++ -g -O1 -o shop shop.cc; mkdir shelf; mkfifo shpipe")
	programs, c := programAt(dir+"/shop"), New(Config{}).Completer()
	for text, want := range map[string]string{
		"shop::wei":          "shop::weigh shop::weigh_twice",
		"shop:shop::weigh_":  "shop::weigh_twice",
		"weigh_":             "weigh_twice",
		"shop.":              "shop.cc",
		"shop:weigh@":        "@shop.cc",
		"weigh%r":            "%return",
		"libstd":             "libstdc++:",
		"objco":              "objcopy:",
		dir + "/sh":          dir + "/shelf/ " + dir + "/shop:",
		dir + "/shpipe:":     "",
		dir + "/shop.cc:":    "",
		"shop:weigh:":        "",
		"no such file:weigh": "",
	} {
		wantNames(t, text, c.Spec(text, programs), want)
	}
	for text, want := range map[string]string{
		"":                        "arg3 items owned",
		"wee":                     "weekly_total",
		"$s":                      "$stack",
		"$r":                      "",
		"items->":                 "code next weight width",
		"n=*items[1].next->w":     "weight width",
		"owned->wi":               "width",
		"items[items->wi":         "width",
		"((shop::Base *)items)->": "weight",
		"items->weight.":          "",
		"nosuch->":                "",
		")(->":                    "",
		"items:t":                 "text",
		"$l":                      "$len(",
		"$len(ow":                 "owned",
		"items:x1":                "x16",
		"items[:ow":               "owned",
	} {
		wantNames(t, text, c.Expr(text, Query{Spec: "weigh", Programs: programs}), want)
	}
	wantNames(t, "item->n", c.Expr("item->n", Query{Spec: "weigh_twice", Programs: programs}), "next")
	wantNames(t, "", c.Field("", Query{Spec: "weigh%return", Exprs: []string{"items->code"}, Programs: programs}), "code duration retval")
}

func TestCompletionsResolve(t *testing.T) {
	r := New(Config{})
	found := r.Completer().Spec("libc:pthread_mutex_", Programs{})
	if !slices.Contains(found.Names, "pthread_mutex_lock") {
		t.Fatalf("got %q", found)
	}
	for _, name := range found.Names {
		if _, _, err := r.List(Query{Spec: "libc:" + name}); err != nil && filepath.Ext(name) == "" {
			t.Error(err)
		}
	}
}

func TestCompletionDownloadsNothing(t *testing.T) {
	requests := make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.Path
		http.NotFound(w, r)
	}))
	defer server.Close()
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", filepath.Join(t.TempDir(), "cache"))
	r := New(Config{})
	q := Query{Spec: "weigh", Programs: programAt(fixture.C(t, "gcc -Wl,--build-id", "void weigh(int n) {} int main() {}"))}
	c := r.Completer()
	wantNames(t, "weig", c.Spec("weig", q.Programs), "weigh")
	wantNames(t, "weigh@", c.Spec("weigh@", q.Programs), "")
	wantNames(t, "struct weig", c.Type("struct weig", q.Programs), "")
	wantNames(t, "n", c.Expr("n", q), "")
	during := len(requests)
	if _, err := r.Resolve(q); err != nil || during > 0 || len(requests) == 0 {
		t.Errorf("completion made %d requests, and Resolve the rest of %d: %v", during, len(requests), err)
	}
}

func TestAnyTextCompletes(t *testing.T) {
	programs := programAt(fixture.C(t, "gcc -g -O1", `struct s { struct s *p; char v[2]; int n : 3; }; struct s *f(struct s *p) { return p->p; } int main() {}`))
	c := New(Config{}).Completer()
	pieces := strings.Fields(`f p v n t t.c 1 . -> : :: % %return @ ; \ / * & + - = ( ) [ ] $ $retval $exit( $arg1 %di (struct s*)`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "text"), "")
		q := Query{Spec: "f%return", Exprs: []string{text}, Programs: programs}
		for _, got := range []Completion{
			c.Spec(text, programs), c.Type(text, programs), c.Expr(text, q), c.Expr(text+"->", q), c.Field("", q),
			c.Expr("", Query{Spec: text, Programs: programs}),
		} {
			if slices.ContainsFunc(got.Names, func(name string) bool { return !strings.HasPrefix(name, got.Word) }) {
				t.Fatalf("%q gave %q", text, got)
			}
		}
	})
}
