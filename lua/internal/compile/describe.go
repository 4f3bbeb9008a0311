package compile

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

// Describe names what an operand of the instruction at pc holds, as in
// "field 'size'". It returns "" when the value has no one name.
func Describe(proto *lua.FunctionProto, pc, operand int) string {
	if operand >= ConstantBit {
		return ""
	}
	register := 0
	for _, l := range proto.DbgLocals {
		if l.StartPc <= pc && pc < l.EndPc {
			if register == operand {
				return named("local", l.Name)
			}
			register++
		}
	}
	pc, ok := writer(proto, pc, operand)
	if !ok {
		return ""
	}
	switch i := Instruction(proto.Code[pc]); i.Op() {
	case lua.OP_MOVE:
		return Describe(proto, pc, i.B())
	case lua.OP_GETGLOBAL:
		return named("global", proto.Constants[i.Bx()].String())
	case lua.OP_GETUPVAL:
		return named("upvalue", proto.DbgUpvalues[i.B()])
	case lua.OP_GETTABLE:
		return named("field", keyName(proto, pc, i.C()))
	case lua.OP_SELF:
		return named("method", keyName(proto, pc, i.C()))
	}
	return ""
}

func named(kind, name string) string { return fmt.Sprintf("%s '%s'", kind, name) }

func keyName(proto *lua.FunctionProto, pc, operand int) string {
	index := operand - ConstantBit
	if index < 0 {
		pc, ok := writer(proto, pc, operand)
		if !ok || Instruction(proto.Code[pc]).Op() != lua.OP_LOADK || Describe(proto, pc+1, operand) != "" {
			return "?"
		}
		index = Instruction(proto.Code[pc]).Bx()
	}
	if name, ok := proto.Constants[index].(lua.LString); ok {
		return string(name)
	}
	return "?"
}

// writer finds the instruction that last set a temporary before the one at
// reader. It reports false when a jump may have passed over that.
func writer(proto *lua.FunctionProto, reader, register int) (pc int, ok bool) {
	joined := 0 // the last place, up to reader, that an earlier jump goes to
	for at, word := range proto.Code[:reader] {
		switch i := Instruction(word); i.Op() {
		case lua.OP_JMP:
			if target := at + 1 + i.Jump(); target <= reader {
				joined = max(joined, target)
			}
		case lua.OP_SETGLOBAL, lua.OP_SETUPVAL, lua.OP_SETTABLE, lua.OP_SETLIST, lua.OP_EQ, lua.OP_LT, lua.OP_LE, lua.OP_TEST:
		case lua.OP_CALL, lua.OP_VARARG, lua.OP_LOADNIL:
			ok = ok && register < i.A()
		default:
			if i.A() == register {
				pc, ok = at, at >= joined
			}
		}
	}
	return pc, ok
}
