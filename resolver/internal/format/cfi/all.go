package cfi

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
