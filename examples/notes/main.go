// Command notes is a small net/http server on loopback that sends itself three requests, of which two fail.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"time"
)

// Role is what a client may do.
type Role int

// The roles.
const (
	Guest Role = iota
	Admin
)

// Session is one client's.
type Session struct {
	Role    Role
	Expires time.Time
	Idle    time.Duration
}

// Failure is a request that could not be served.
type Failure struct {
	Path string
	Err  error
}

//go:noinline
func report(f *Failure) { log.Printf("%+v", f) }

//go:noinline
func load(s *Session, id string) ([]byte, error) {
	n, err := strconv.Atoi(id)
	switch {
	case err != nil:
		return nil, errors.Join(errors.New("bad id"), err)
	case s.Role == Guest:
		return []byte("welcome\n"), nil
	}
	return os.ReadFile(fmt.Sprintf("note%d.txt", n))
}

func serve(w http.ResponseWriter, r *http.Request) {
	s := &Session{Guest, time.Date(2030, 1, 2, 15, 4, 5, 0, time.UTC), 90 * time.Second}
	if r.Header.Get("X-User") == "root" {
		s.Role = Admin
	}
	note, err := load(s, r.URL.Path[1:])
	if err != nil {
		report(&Failure{r.URL.Path, err})
		http.Error(w, "no such note", http.StatusNotFound)
		return
	}
	_, _ = w.Write(note)
}

func main() {
	server := httptest.NewServer(http.HandlerFunc(serve))
	defer server.Close()
	get(server.URL+"/1", "ann")
	get(server.URL+"/2", "root")
	get(server.URL+"/two", "")
}

func get(url, user string) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		log.Fatal(err)
	}
	if user != "" {
		request.Header.Set("X-User", user)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
}
