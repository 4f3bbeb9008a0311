package runtime

import (
	"errors"
	"fmt"
	"time"

	"probescript/resolver"
)

// Try traces a short command that passes the point of a spec once, and returns the back end that it took. That is ""
// if none opened. It fails unless it gets exactly one event.
func Try(backend string, c Command, spec string) (taken string, err error) {
	const patience = 10 * time.Second
	file, err := c.Executable()
	if err != nil {
		return "", err
	}
	t, err := New(Config{Backend: backend})
	if err != nil {
		return "", err
	}
	defer func() { taken, err = t.Backend(), errors.Join(err, t.Close()) }()
	found, err := t.config.Resolver.Resolve(resolver.Query{Spec: spec, Exprs: []string{}, Programs: resolver.Programs{Executables: []resolver.File{file}}})
	if err != nil {
		return "", err
	}
	if _, err := t.Attach(spec, found.Sites); err != nil {
		return "", err
	}
	if _, err := t.Start(c); err != nil {
		return "", err
	}
	events := 0
	for timeout := time.After(patience); !t.Ended(); {
		select {
		case <-t.Ready():
			for range t.Events() {
				events++
			}
		case <-timeout:
			return "", fmt.Errorf("the traced command did not end within %v", patience)
		}
	}
	if events != 1 {
		return "", fmt.Errorf("one call gave %d events", events)
	}
	return "", nil
}
