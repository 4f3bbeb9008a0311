package plan

import "testing"

func TestRecordLayout(t *testing.T) {
	p := &Plan{Emit: true, Captures: []Capture{
		{From: Const(0x0102)},
		{Kind: CString, From: Reg(0), Max: 10},
		{Kind: Bytes, From: Reg(0), Len: Const(3), Max: 1},
		{From: Load{Const(NullPage), 1}},
	}}
	const want = "before" +
		"\x02\x01\x00\x00\x00\x00\x00\x00" +
		"\x28\x00\x00\x00\x02\x00\x00\x00" +
		"\x2a\x00\x00\x00\x01\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00" +
		"\x00\x00\x03\x02\x00\x00\x00\x00" +
		"hih"
	data, _ := p.Run(thread{"hi\x00"}, nil, []byte("before"))
	if string(data) != want {
		t.Fatalf("got  %q\nwant %q", data, want)
	}
	if p.FaultsStart() != 32 || p.HeapStart() != 40 || p.RecordSize() != 51 {
		t.Errorf("the parts lie at %d, %d and %d; want 32, 40 and 51", p.FaultsStart(), p.HeapStart(), p.RecordSize())
	}
	r := Record{Captures: 4, Data: data[len("before"):]}
	if word, fault := r.Word(0); word != 0x0102 || fault != OK {
		t.Errorf("the word is %#x, with the fault %d", word, fault)
	}
	if cut, fault := r.Bytes(2); string(cut) != "h" || fault != Truncated {
		t.Errorf("the bytes are %q, with the fault %d", cut, fault)
	}
	if _, fault := r.Word(3); fault != Unreadable {
		t.Errorf("the failed read has the fault %d", fault)
	}
}
