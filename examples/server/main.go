// Command server is a small net/http server on loopback that loads itself, to have something to trace.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

const clients, rounds = 8, 100

func main() {
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("/search", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(5 * time.Millisecond)
		fmt.Fprintln(w, "nothing found")
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	var load sync.WaitGroup
	for range clients {
		load.Go(func() {
			for range rounds {
				for _, path := range []string{"/health", "/health", "/search", "/missing"} {
					get(server.URL + path)
				}
			}
		})
	}
	load.Wait()
}

func get(url string) {
	response, err := http.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		log.Fatal(err)
	}
}
