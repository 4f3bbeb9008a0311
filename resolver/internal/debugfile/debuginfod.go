package debugfile

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"probescript/resolver/internal/object"
)

const (
	defaultTimeout = 90 * time.Second
	defaultMaxSize = 8 << 30
	// leastProgress is how many bytes must arrive within each timeout.
	leastProgress = 100 << 10
)

// debuginfod is a client that shares its settings and cache with elfutils' (debuginfod-client-config(7)). A nil one
// finds nothing.
type debuginfod struct {
	urls     []string
	cache    string
	cacheErr error
	timeout  time.Duration
	maxSize  int64
	progress func(string)
}

func debuginfodFromEnv(progress func(string)) *debuginfod {
	d := &debuginfod{cache: os.Getenv("DEBUGINFOD_CACHE_PATH"), timeout: defaultTimeout, maxSize: defaultMaxSize, progress: progress}
	if d.urls = strings.Fields(os.Getenv("DEBUGINFOD_URLS")); len(d.urls) == 0 {
		return nil
	}
	if d.cache == "" {
		d.cache, d.cacheErr = os.UserCacheDir()
		d.cache = filepath.Join(d.cache, "debuginfod_client")
	}
	if seconds, err := strconv.ParseInt(os.Getenv("DEBUGINFOD_TIMEOUT"), 10, 32); err == nil && seconds > 0 {
		d.timeout = time.Duration(seconds) * time.Second
	}
	if size, err := strconv.ParseInt(os.Getenv("DEBUGINFOD_MAXSIZE"), 10, 64); err == nil && size > 0 {
		d.maxSize = size
	}
	if progress == nil {
		d.progress = func(string) {}
	}
	return d
}

// cached returns the path that the file with this id has in the cache, or none.
func (d *debuginfod) cached(id []byte) []string {
	if d == nil || d.cacheErr != nil || len(id) == 0 {
		return nil
	}
	return []string{filepath.Join(d.cache, hex.EncodeToString(id), "debuginfo")}
}

// fetch asks each server in turn for the debug file of program, and caches the first that passes the check. Without
// one, it returns the URLs with the reasons.
func (d *debuginfod) fetch(id []byte, program string, verify check) (f *object.File, failures []string) {
	if d == nil || len(id) == 0 {
		return nil, nil
	}
	if d.cacheErr != nil {
		return nil, []string{fmt.Sprintf("debuginfod (%v; set DEBUGINFOD_CACHE_PATH)", d.cacheErr)}
	}
	for _, server := range d.urls {
		if !strings.Contains(server, "://") {
			server = "http://" + server
		}
		base, err := url.Parse(server)
		if err != nil {
			failures = append(failures, "debuginfod (an entry of DEBUGINFOD_URLS is not a URL)")
			continue
		}
		source := base.JoinPath("buildid", hex.EncodeToString(id), "debuginfo")
		label := fmt.Sprintf("debug information for %s from %s", program, base.Host)
		if f, err = d.get(source, d.cached(id)[0], label, verify); err == nil {
			return f, nil
		}
		failures = append(failures, withReason(source.Redacted(), err))
	}
	return nil, failures
}

// get downloads to path. Nothing appears there unless it is whole and passes the check.
func (d *debuginfod) get(source *url.URL, path, label string, verify check) (*object.File, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	stalled := time.AfterFunc(d.timeout, func() { cancel(fmt.Errorf("it stalled for %v", d.timeout)) })
	defer stalled.Stop()
	response, err := request(ctx, source)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "debuginfo.*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(d.receive(temp, response, label, stalled), temp.Close()); err != nil {
		return nil, err
	}
	f, err := object.Open(temp.Name())
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), temp.Name()+": "))
	}
	if err = verify(f); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	f.Path = path
	return f, nil
}

// request returns a successful response. For a file that the server lacks, the error is fs.ErrNotExist.
func request(ctx context.Context, source *url.URL) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "probescript")
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which the caller names
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fs.ErrNotExist
	}
	return nil, fmt.Errorf("HTTP status %d", response.StatusCode)
}

func (d *debuginfod) receive(to io.Writer, response *http.Response, label string, stalled *time.Timer) error {
	const megabyte = 1e6
	total := ""
	if response.ContentLength > 0 {
		total = fmt.Sprintf(" of %.1f", float64(response.ContentLength)/megabyte)
	}
	var size int64
	var reported time.Time
	for max(size, response.ContentLength) <= d.maxSize {
		if time.Since(reported) >= time.Second {
			reported = time.Now()
			d.progress(fmt.Sprintf("downloading %s: %.1f%s MB", label, float64(size)/megabyte, total))
		}
		stalled.Reset(d.timeout)
		n, err := io.Copy(to, io.LimitReader(response.Body, leastProgress))
		if err != nil {
			return err
		}
		if size += n; n == 0 {
			d.progress(fmt.Sprintf("downloaded %s: %.1f MB", label, float64(size)/megabyte))
			return nil
		}
	}
	return fmt.Errorf("it is larger than %d bytes; raise DEBUGINFOD_MAXSIZE", d.maxSize)
}
