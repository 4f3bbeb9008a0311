// Package metrics serves aggregations to Prometheus. metrics.go is the server, and family.go turns an aggregation
// into series. A scrape takes its own snapshots, so it needs nothing of the goroutine that updates them.
package metrics

import (
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"probescript/internal/agg"
	"probescript/internal/panics"
	"probescript/internal/usage"
)

const (
	// clientTimeout limits each wait for a client.
	clientTimeout = time.Minute
	maxScrapes    = 4 // at once
)

// Server answers at /metrics until it is closed.
type Server struct {
	// URL is the address that Prometheus should scrape.
	URL string
	// Lost is the number of events that all probes have lost.
	Lost atomic.Uint64

	http    http.Server
	crashed func(error)

	mu       sync.Mutex
	families []family
	taken    map[string]bool // the names of series
}

// Listen starts a server at a PORT or HOST:PORT, as usage.MetricsAddress reads it. If one of its goroutines panics, that calls crashed.
func Listen(given string, crashed func(error)) (*Server, error) {
	address, err := usage.MetricsAddress(given)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + listener.Addr().String() + "/metrics", crashed: crashed}
	s.taken = map[string]bool{leftOutName: true, lostName: true, boundName: true}
	registry, routes := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(collector{s})
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	serve := func(w http.ResponseWriter, r *http.Request) { _ = s.guard(func() { routes.ServeHTTP(w, r) }) }
	// The log would only tell of clients and of retries, in the middle of the trace's messages.
	s.http = http.Server{Handler: http.HandlerFunc(serve), ReadTimeout: clientTimeout, WriteTimeout: clientTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	go func() {
		_ = s.guard(func() { _ = s.http.Serve(listener) }) // it retries what can be retried, and ends at Close
	}()
	return s, nil
}

// guard calls body. If that panics, it tells crashed, and returns the same error.
func (s *Server) guard(body func()) error {
	crash := panics.Call(body)
	if crash != nil {
		s.crashed(crash)
	}
	return crash
}

// Close stops listening, and ends the scrapes that are under way.
func (s *Server) Close() { _ = s.http.Close() }

// Add serves an aggregation from now on. If the name of one of its series is taken, it gets a number.
func (s *Server) Add(m *agg.Map) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := newFamily(m, 1)
	for n := 2; !s.claim(f.names()); n++ {
		f = newFamily(m, n)
	}
	s.families = append(s.families, f)
}

func (s *Server) claim(names []string) bool {
	for _, name := range names {
		if s.taken[name] {
			return false
		}
	}
	for _, name := range names {
		s.taken[name] = true
	}
	return true
}

type collector struct{ *Server }

// Describe describes nothing, which tells the registry that the series are not known in advance.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	families := c.families
	c.mu.Unlock()
	lost := prometheus.NewDesc(lostName, "Events that no handler got.", nil, nil)
	out <- prometheus.MustNewConstMetric(lost, prometheus.CounterValue, float64(c.Lost.Load()))
	for _, f := range families {
		if crash := c.guard(func() { f.collect(out) }); crash != nil {
			out <- failed(crash)
		}
	}
}
