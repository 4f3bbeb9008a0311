//go:build toolchains

package languages

import "testing"

func TestTypesOfStrippedGo(t *testing.T) {
	const server = `package main
		import ("net/http"; "net/http/httptest")
		type Box[T any] struct{ Held T }
		var kept any
		//go:noinline
		func open(b *Box[int]) { kept = b }
		//go:noinline
		func handle(w http.ResponseWriter, r *http.Request) { kept = r; w.WriteHeader(200) }
		func main() { open(&Box[int]{7}); handle(httptest.NewRecorder(), httptest.NewRequest("GET", "/a", nil)) }`
	const (
		bare     = "go build -ldflags='-s -w' -o t t.go"
		external = "CGO_ENABLED=1 go build -buildmode=pie -ldflags='-s -w -linkmode=external' -o t t.go"
		request  = "((http.Request *)$arg3)->URL.Path;((net/http.Request *)$arg3)->Method;$goid"
	)
	checkAll(t, []oddity{
		{"request", bare, server, "main.handle", request, "/a GET 1"},
		{"external linker", external, server, "main.handle", request, "/a GET 1"},
		{"generic", bare, server, "main.open", "((main.Box[int] *)$arg1)->Held", "7"},
		{"go 1.40", bare + relabel(`go1\.[0-9]{2}`, "go1.40"), server, "main.handle", "$goid", "unsupported"},
	})
}
