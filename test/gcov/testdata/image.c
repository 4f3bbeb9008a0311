// Writes a picture in four formats, and reads each back with stb_image.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { side = 16 };
static unsigned char pixels[side * side * 3], file[1 << 14];
static int length;

static void append(void *context, void *data, int size) {
  memcpy(file + length, data, size);
  length += size;
}

static int read_back(int channels) {
  int width, height, found;
  unsigned char *picture = stbi_load_from_memory(file, length, &width, &height, &found, channels);
  if (!picture || !stbi_info_from_memory(file, length, &width, &height, &found))
    abort();
  int first = picture[0];
  stbi_image_free(picture);
  length = 0;
  return first;
}

int main(void) {
  for (unsigned i = 0; i < sizeof pixels; i++)
    pixels[i] = i * i / 64;
  stbi_write_png_to_func(append, 0, side, side, 3, pixels, 0);
  printf("%d\n", read_back(4));
  stbi_write_jpg_to_func(append, 0, side, side, 3, pixels, 80);
  printf("%d\n", read_back(3));
  stbi_set_flip_vertically_on_load(1);
  stbi_write_bmp_to_func(append, 0, side, side, 3, pixels);
  printf("%d\n", read_back(1));
  stbi_write_tga_to_func(append, 0, side, side, 3, pixels);
  printf("%d\n", read_back(2));
}
