package debugfile

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"probescript/resolver/internal/format/elffile"
)

// The defaults of debuginfod-client-config(7), but for the size, which that leaves unbounded.
const (
	defaultTimeout = 90
	defaultRetries = 2
	defaultMaxSize = 8 << 30
)

// debuginfod is a client that shares its settings and cache with elfutils'. A nil one finds nothing.
type debuginfod struct {
	urls  []string
	cache string
	// timeout is for each minProgress, and maxTime for a whole download.
	timeout, maxTime time.Duration
	retries, maxSize int64
	header           http.Header
	// unusable is why no server can be asked, or nil.
	unusable error
	progress func(string)
}

func debuginfodFromEnv(progress func(string)) *debuginfod {
	d := &debuginfod{urls: strings.Fields(os.Getenv("DEBUGINFOD_URLS")), cache: os.Getenv("DEBUGINFOD_CACHE_PATH"), progress: progress}
	if len(d.urls) == 0 {
		return nil
	}
	const forever = math.MaxInt32 // seconds
	d.timeout = time.Duration(limit("DEBUGINFOD_TIMEOUT", defaultTimeout, forever)) * time.Second
	d.maxTime = time.Duration(limit("DEBUGINFOD_MAXTIME", forever, forever)) * time.Second
	d.maxSize, d.retries = limit("DEBUGINFOD_MAXSIZE", defaultMaxSize, math.MaxInt64), number("DEBUGINFOD_RETRY_LIMIT", defaultRetries)
	d.header, d.unusable = readHeaders(os.Getenv("DEBUGINFOD_HEADERS_FILE"))
	if d.cache == "" {
		var err error
		if d.cache, err = defaultCache(); err != nil {
			d.unusable = fmt.Errorf("%w; set DEBUGINFOD_CACHE_PATH", err)
		}
	}
	if progress == nil {
		d.progress = func(string) {}
	}
	return d
}

func number(variable string, unset int64) int64 {
	n, err := strconv.ParseInt(os.Getenv(variable), 10, 64)
	if err != nil {
		return unset
	}
	return n
}

// limit reads a variable in which 0 or less means no limit.
func limit(variable string, unset, none int64) int64 {
	if n := number(variable, unset); n > 0 {
		return min(n, none)
	}
	return none
}

// defaultCache prefers the folder of elfutils' first versions, if there is one.
func defaultCache() (string, error) {
	if home, err := os.UserHomeDir(); err == nil {
		if old, err := os.Stat(filepath.Join(home, ".debuginfod_client_cache")); err == nil && old.IsDir() {
			return filepath.Join(home, old.Name()), nil
		}
	}
	caches, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(caches, "debuginfod_client"), nil
}

// readHeaders reads a file of one header a line, if there is a path. No error quotes it, since it may hold a secret.
func readHeaders(path string) (http.Header, error) {
	header := http.Header{}
	if path != "" {
		const maxHeaders = 1 << 20
		text, err := elffile.ReadFile(path, maxHeaders)
		if err != nil {
			return nil, fmt.Errorf("DEBUGINFOD_HEADERS_FILE: %w", err)
		}
		for n, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
			if name, value, ok := strings.Cut(line, ":"); ok {
				header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
			} else if strings.TrimSpace(line) != "" {
				return nil, fmt.Errorf("line %d of DEBUGINFOD_HEADERS_FILE is not of the form NAME: VALUE", n+1)
			}
		}
	}
	if header.Get("User-Agent") == "" {
		header.Set("User-Agent", "probescript")
	}
	return header, nil
}
