package offload

import (
	"encoding/binary"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/lua/internal/vm"
)

// Fill gives the tables the entries of the store. toLua converts a stack as it would be for an event.
func (s *Store) Fill(machine *vm.VM, entries []plan.Entry, toLua func(value.Value) lua.LValue) {
	tables, stacks := map[uint64]*lua.LTable{}, map[*value.Value]lua.LValue{}
	for number, table := range s.numbered {
		tables[uint64(number)] = table
	}
	tableOf := func(number uint64) *lua.LTable {
		if tables[number] == nil {
			tables[number] = machine.L.CreateTable(0, 0)
		}
		return tables[number]
	}
	for _, e := range entries {
		if len(e.Key) == plan.ShortKey && [plan.ShortKey]uint64(e.Key) == nestedCount {
			continue
		}
		var item lua.LValue
		switch e.Tag {
		case tagTable:
			item = tableOf(e.Word)
		case tagStack:
			stack := s.Plan.Stacks[e.Word]
			if stacks[stack] == nil {
				stacks[stack] = toLua(*stack)
			}
			item = stacks[stack]
		default:
			item = decodeScalar(e.Item)
		}
		machine.RawSet(tableOf(e.Key[0]>>tableShift), decodeKey(e.Key), item)
	}
}

func decodeKey(key []uint64) lua.LValue {
	low := key[0] & (1<<tableShift - 1)
	if len(key) == plan.ShortKey {
		return decodeScalar(plan.Item{Tag: low, Word: key[1]})
	}
	var text []byte
	for _, word := range key[1:] {
		text = binary.LittleEndian.AppendUint64(text, word)
	}
	return lua.LString(text[:low])
}

func decodeScalar(it plan.Item) lua.LValue {
	switch it.Tag {
	case tagSigned:
		return vm.Int(int64(it.Word))
	case tagLarge:
		return vm.Uint(it.Word)
	}
	return lua.LBool(it.Tag == tagTrue)
}
