package resolver

import (
	"slices"
	"sync"

	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/target/locate"
)

// cLibraries returns a function that opens the C libraries with which a file may run: those of the traced programs, and
// then its own. A plan confirms at the hit that the process has the one that it was made for.
func (r *Resolver) cLibraries(file locate.File, programs Programs) func() []*image.Image {
	return sync.OnceValue(func() (images []*image.Image) {
		traced := locate.Find("libc", located(programs.Executables), located(programs.Loaded), programs.settings())
		own := locate.Find("libc", []locate.File{file}, nil, programs.settings())
		if len(programs.Executables) == 0 || slices.Contains(located(programs.Executables), file) && len(programs.Loaded) == 0 {
			traced, own = own, traced
		}
		for _, found := range slices.Concat(traced, own) {
			if img, err := r.open(found); err == nil && !slices.Contains(images, img) {
				images = append(images, img)
			}
		}
		return images
	})
}
