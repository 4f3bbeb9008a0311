package compile

import lua "github.com/yuin/gopher-lua"

// FieldsRead returns the only fields that a handler reads of its event. It returns nil if the code does not show them, or if
// other code could give the probe another handler.
func (as *Assignments) FieldsRead(handler *lua.LFunction) []string {
	if !as.OnlyIndexes(handler) || as.anyGlobal || as.anyHandler {
		return nil
	}
	fields := []string{}
	for _, word := range handler.Proto.Code {
		i := Instruction(word)
		if i.Op() != lua.OP_GETTABLE || i.B() != 0 || handler.Proto.NumParameters == 0 {
			continue
		}
		if i.C()&ConstantBit == 0 {
			return nil
		}
		fields = append(fields, handler.Proto.Constants[i.C()&^ConstantBit].String())
	}
	return fields
}
