package debugfile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"probescript/resolver/internal/format/elffile"
)

// minProgress is how many bytes must arrive within each timeout.
const minProgress = 100 << 10

// artifact is a file that a server may have for a build id.
type artifact struct {
	// request follows the id in its URL, and name follows it in the cache.
	request, name string
	// label says what it is, for the progress.
	label string
	// verify is given its temporary path.
	verify func(path string) error
}

// cached returns the path that the debug file with this id has in the cache, or none.
func (d *debuginfod) cached(id []byte) []string {
	if d == nil || d.cache == "" || len(id) == 0 {
		return nil
	}
	return []string{d.pathOf(id, "debuginfo")}
}

func (d *debuginfod) pathOf(id []byte, name string) string {
	return filepath.Join(d.cache, hex.EncodeToString(id), name)
}

// fetch asks for the debug file of program, and caches the first that passes the check. Without one, it returns the URLs
// with the reasons.
func (d *debuginfod) fetch(id []byte, program string, verify check) (f *elffile.File, failures []string) {
	path, failures := d.download(id, artifact{"debuginfo", "debuginfo", "debug information for " + program, func(path string) (err error) {
		if f, err = elffile.Open(path); err != nil {
			return errors.New(strings.TrimPrefix(err.Error(), path+": "))
		}
		if err = verify(f); err != nil {
			return errors.Join(err, f.Close())
		}
		return nil
	}})
	if path == "" {
		return nil, failures
	}
	f.Path, f.Name = path, path
	return f, nil
}

// source returns the path in the cache of a source file, which it downloads if need be, or "".
func (d *debuginfod) source(id []byte, file string) string {
	if d == nil || d.cache == "" || len(id) == 0 || !filepath.IsAbs(file) {
		return ""
	}
	// elfutils does not document its own names for these, so ours stay clear of them.
	file = filepath.Clean(file)
	a := artifact{"source" + file, fmt.Sprintf("source-%x", sha256.Sum256([]byte(file))), file, func(string) error { return nil }}
	if _, err := os.Stat(d.pathOf(id, a.name)); err == nil {
		return d.pathOf(id, a.name)
	}
	path, _ := d.download(id, a)
	return path
}

// download asks each server in turn, and then again those that failed for a transient cause. It returns the path in
// the cache, or else the URLs with the reasons.
func (d *debuginfod) download(id []byte, a artifact) (path string, failures []string) {
	if d == nil || len(id) == 0 {
		return "", nil
	}
	if d.unusable != nil {
		return "", []string{fmt.Sprintf("debuginfod (%v)", d.unusable)}
	}
	path = d.pathOf(id, a.name)
	for servers, retries := d.urls, d.retries; len(servers) > 0; retries-- {
		var again []string
		for _, server := range servers {
			source, err := locate(server, hex.EncodeToString(id)+"/"+a.request)
			if err != nil {
				failures = append(failures, "debuginfod (an entry of DEBUGINFOD_URLS is not a URL)")
				continue
			}
			switch err := d.get(source, path, a); {
			case err == nil:
				return path, nil
			case retries > 0 && errors.As(err, new(transient)):
				again = append(again, server)
			default:
				failures = append(failures, withReason(source.Redacted(), err))
			}
		}
		servers = again
	}
	return "", failures
}

// transient is a failure of the network or of a server, after which another try may succeed.
type transient struct{ error }

// locate returns the URL of a request, in which all but the unreserved characters are escaped, as debuginfod(8) asks.
func locate(server, request string) (*url.URL, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	escaped := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(request))
	return url.Parse(strings.TrimRight(server, "/") + "/buildid/" + escaped)
}

// get downloads to path. Nothing appears there unless it is whole and passes the check.
func (d *debuginfod) get(source *url.URL, path string, a artifact) error {
	limited, stop := context.WithTimeoutCause(context.Background(), d.maxTime, fmt.Errorf("it took more than %v; raise DEBUGINFOD_MAXTIME", d.maxTime))
	defer stop()
	ctx, cancel := context.WithCancelCause(limited)
	defer cancel(nil)
	stalled := time.AfterFunc(d.timeout, func() { cancel(fmt.Errorf("it stalled for %v", d.timeout)) })
	defer stalled.Stop()
	response, err := d.request(ctx, source)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "download.*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(d.receive(temp, response, a.label+" from "+cmp.Or(source.Host, "a folder"), stalled), temp.Close()); err != nil {
		return err
	}
	if err := a.verify(temp.Name()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// request returns a successful response. For a file that the server lacks, the error is fs.ErrNotExist.
func (d *debuginfod) request(ctx context.Context, source *url.URL) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header = d.header.Clone()
	client := http.DefaultClient
	if source.Scheme == "file" { // a client of its own, so that no server can redirect to a file
		client = &http.Client{Transport: http.NewFileTransport(http.Dir("/"))}
	}
	response, err := client.Do(req)
	if err != nil {
		return nil, transient{errors.Unwrap(err)} // without the URL, which the caller names
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fs.ErrNotExist
	}
	return nil, transient{fmt.Errorf("HTTP status %d", response.StatusCode)}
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
		n, err := io.Copy(to, io.LimitReader(response.Body, minProgress))
		if err != nil {
			return transient{err}
		}
		if size += n; n == 0 {
			d.progress(fmt.Sprintf("downloaded %s: %.1f MB", label, float64(size)/megabyte))
			return nil
		}
	}
	return fmt.Errorf("it is larger than %d bytes; raise DEBUGINFOD_MAXSIZE", d.maxSize)
}
