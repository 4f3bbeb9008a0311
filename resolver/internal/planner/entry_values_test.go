package planner

import "testing"

func TestEntryValues(t *testing.T) {
	check(t, "unit gcc", events, []row{
		{"the value is saved at the entry", "t.c:12 x", "B 5", `
			func f 10 entryvalue; stmt 11:3; A: xor %edi, %edi; stmt 12:3; B: call ext; ret
			hits A di=5, B di=0`},
		{"a loop back to the entry does not save again", "t.c:12 x", "B 5", `
			func f 10 entryvalue; stmt 11:3; A: dec %edi; C: jne A; stmt 12:3; B: call ext; ret
			hits A di=5, C, A di=4, C zf, B di=0`},
		{"the call began before the probe", "t.c:12 x", "B nil", `
			func f 10 entryvalue; stmt 11:3; A: xor %edi, %edi; stmt 12:3; B: call ext; ret
			hits B`},
	})
}
