package wire

import (
	"encoding/binary"
	"testing"
)

// The examples are those of DWARF 5, tables 7.7 and 7.8.
func TestLEB128(t *testing.T) {
	for data, want := range map[string]uint64{"\x02": 2, "\x7f": 127, "\x80\x01": 128, "\xb9\x64": 12857} {
		if c := At("s", []byte(data), 0); c.ULEB() != want || c.More() {
			t.Errorf("%x is not %d", data, want)
		}
	}
	for data, want := range map[string]int64{"\x02": 2, "\x7e": -2, "\xff\x00": 127, "\x81\x7f": -127, "\x80\x7f": -128} {
		if c := At("s", []byte(data), 0); c.SLEB() != want || c.More() {
			t.Errorf("%x is not %d", data, want)
		}
	}
}

func TestFirstFailureSticks(t *testing.T) {
	whole := At(".s", []byte{1, 0xfe, 0xff, 4, 5, 6, 7, 8, 9, 10}, 1)
	c := whole.Sub(3)
	if n := c.Int(2); n != -2 {
		t.Errorf("got %d, want -2", n)
	}
	if c.U32() != 0 || c.U8() != 0 || c.CString() != nil || c.More() {
		t.Error("it read past its bound")
	}
	if got, want := c.Err().Error(), ".s is damaged at offset 0x3: 4 bytes are needed and 1 remain"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if whole.U8() != 5 || whole.Err() != nil {
		t.Error("the outer cursor did not pass the inner one's bytes")
	}
}

func FuzzULEB(f *testing.F) {
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Add([]byte("\x80"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c := At("s", data, 0)
		got := c.ULEB()
		if want, n := binary.Uvarint(data); n > 0 && (got != want || c.Pos() != uint64(n)) || n == 0 && c.Err() == nil {
			t.Errorf("got %d (%v), want %d", got, c.Err(), want)
		}
	})
}
