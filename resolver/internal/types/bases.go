package types

import "slices"

// BasePaths returns one path of base classes for each subobject of t that has the type base. A virtual base is one
// subobject, however many paths lead to it.
func (t *Type) BasePaths(base *Type) [][]Member {
	var paths [][]Member
	var shared []string
	budget := 1 << 14 // a damaged file can make a class derive from itself
	var descend func(*Type, []Member)
	descend = func(class *Type, path []Member) {
		for _, m := range class.Layout().Members {
			if budget--; !m.Base || budget < 0 || len(path) > MaxNesting || m.Via != nil && slices.Contains(shared, m.Type.Tag) {
				continue
			}
			if m.Via != nil {
				shared = append(shared, m.Type.Tag)
			}
			if longer := append(slices.Clip(path), m); m.Type.Tag == base.Tag {
				paths = append(paths, longer)
			} else {
				descend(m.Type, longer)
			}
		}
	}
	descend(t, nil)
	return paths
}

func (t *Type) hasOne(base *Type) bool { return len(t.BasePaths(base)) == 1 }
