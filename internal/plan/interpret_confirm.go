package plan

import "bytes"

// confirmations is how often the interpreter makes the second reading of a check. Its reads are system calls, microseconds
// apart, in which another thread can change a container and change it back. So two readings agree by chance too often.
const confirmations = 3

// walk takes a capture of the kind Elements into a record, from the offset start. It returns how many bytes it keeps.
func (in interpreter) walk(c Capture, data []byte, start int) (int, Fault) {
	rounds := in.run.rounds
	n, fault := in.pass(c, data, start)
	if !c.Walk.Twice {
		return n, fault
	}
	first := bytes.Clone(data[start : start+n])
	for range confirmations {
		in.run.rounds = rounds
		in.forget()
		if n, again := in.pass(c, data, start); again != fault || !bytes.Equal(first, data[start:start+n]) {
			return 0, Damaged
		}
	}
	return n, fault
}

// freshWord takes a Fresh capture of a word. It is Damaged unless it is the same each time, and so are the bytes of what it has
// found, if the next of the captures after it takes those.
func (in interpreter) freshWord(c Capture, after []Capture) (uint64, Fault) {
	type reading struct {
		word  SlotValue
		found [MaxFromWindow]byte
	}
	takesFound := len(after) > 0 && OfFound.CoversBytes(after[0]) && Any(after[0].From, func(e Expr) bool { return e == c.From })
	var first reading
	rounds := in.run.rounds
	for i := range confirmations {
		var now reading
		in.run.rounds = rounds
		in.forget()
		now.word.Word, now.word.Fault = in.eval(c.From)
		if takesFound {
			in.copy(after[0], now.found[:])
		}
		if i == 0 {
			first = now
		}
		if now != first {
			return 0, Damaged
		}
	}
	return first.word.Word, first.word.Fault
}
