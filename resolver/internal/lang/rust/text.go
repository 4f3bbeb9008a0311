package rust

import (
	"strings"

	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// Formatters lists what x:text knows of Rust's types.
var Formatters = []lang.Formatter{text}

func text(x lang.Operand) lang.View {
	if view := traitObjectText(x, concreteText); view != nil {
		return view
	}
	return concreteText(x)
}

// traitObjectText returns the text of a trait object, for those of its possible types that format knows.
func traitObjectText(x lang.Operand, format lang.Formatter) lang.View {
	view := traitObject(x)
	if object, ok := view.(lang.TraitObject); ok {
		object.Format = format
		return object
	}
	return view
}

func concreteText(x lang.Operand) lang.View {
	switch {
	case x.Type.Lang != types.Rust:
		return nil
	case x.Type.Tag == "core::time::Duration":
		return durationText(x)
	case x.Type.Tag == "std::io::error::Error":
		return ioErrorText(x)
	}
	return stringText(x)
}

// stringText formats a String, a &str, and the private type in which Box<dyn Error> keeps either of them.
func stringText(x lang.Operand) lang.View {
	members := x.Type.Layout().Members
	if x.Is("alloc::boxed::") && strings.HasSuffix(x.Type.Tag, "::from::StringError") && len(members) == 1 {
		x = x.Field(members[0])
	}
	if x.Type.Tag == "&str" {
		return slice(x)
	}
	return ownedString(x)
}
