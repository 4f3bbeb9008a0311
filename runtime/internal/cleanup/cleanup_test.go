package cleanup

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"probescript/test/fixture"
)

func TestDescriptorsAreKeptUntilDropOrClose(t *testing.T) {
	j, err := Start()
	fixture.Must(t, err)
	j.AwaitIdle()
	keep := func() (*os.File, Ticket) {
		reader, writer, err := os.Pipe()
		fixture.Must(t, err)
		defer writer.Close()
		t.Cleanup(func() { reader.Close() })
		return reader, j.Keep(int(writer.Fd()))
	}
	want := func(reader *os.File, patience time.Duration, outcome error) {
		t.Helper()
		fixture.Must(t, reader.SetReadDeadline(time.Now().Add(patience)))
		if _, err := reader.Read(make([]byte, 1)); !errors.Is(err, outcome) {
			t.Errorf("a read gave %v; want %v", err, outcome)
		}
	}
	kept, _ := keep()
	dropped, ticket := keep()
	j.Drop(ticket)
	want(dropped, time.Minute, io.EOF)
	want(kept, 10*time.Millisecond, os.ErrDeadlineExceeded)
	fixture.Must(t, j.Close())
	want(kept, time.Minute, io.EOF)
}
