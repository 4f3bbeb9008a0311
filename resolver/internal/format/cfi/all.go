package cfi

import "iter"

// FDEs returns those of every section, in the order in which FDEAt tries the sections. They may overlap.
func (t *Table) FDEs() ([]FDE, error) {
	var all []FDE
	for _, open := range t.sections {
		s, err := open()
		if err != nil {
			return nil, err
		}
		own, err := s.all()
		if err != nil {
			return nil, s.wrap(err)
		}
		all = append(all, own...)
	}
	return all, nil
}

// ValidRows yields the FDE's Rows, up to any damage. A row's Rules last only until the next.
func (f FDE) ValidRows() iter.Seq[Row] {
	return func(yield func(Row) bool) { _ = f.run(yield) }
}
