package resolver

import (
	"sync"

	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/target/locate"
)

// images returns a function that opens those of some files that can be opened. Its caller holds the Resolver's lock.
func (r *Resolver) images(files []File) func() []*image.Image {
	return sync.OnceValue(func() (images []*image.Image) {
		for _, file := range files {
			if img, err := r.open(locate.File(file)); err == nil {
				images = append(images, img)
			}
		}
		return images
	})
}
