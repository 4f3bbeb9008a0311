package prompt

import (
	"bufio"
	"strings"
	"testing"
)

func TestAPanicIsAFailedRead(t *testing.T) {
	r := &Reader{plain: bufio.NewReader(nil)}
	if line := <-r.Ask("> "); line.Err == nil || !strings.HasPrefix(line.Err.Error(), "probescript: internal error: ") {
		t.Errorf("got %+v", line)
	}
}
