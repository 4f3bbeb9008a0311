package perf

import (
	"bytes"
	"testing"

	"golang.org/x/sys/unix"
)

func TestARecordThatWrapsIsJoined(t *testing.T) {
	record := append(host.AppendUint16(make([]byte, 6), 24), "sixteen bytes..."...)
	r := &ring{control: &unix.PerfEventMmapPage{Data_head: 112 + 24}, data: make([]byte, 64), pos: 112}
	copy(r.data, record[copy(r.data[48:], record):])
	if r.refresh(); !bytes.Equal(r.next, record) {
		t.Errorf("got %q, want %q", r.next, record)
	}
	if r.advance(); r.next != nil {
		t.Errorf("%q follows the last record", r.next)
	}
}
