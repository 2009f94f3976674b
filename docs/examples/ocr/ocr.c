/* Reads the line of text in each PNG image, with one of PaddleOCR's recognisers. */
#include "dictionary.h"
#include "recogniser.h"

#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

/* PaddleOCR pads shorter lines to this width. */
enum { MIN_WIDTH = 320, CHANNELS = 3 };

typedef struct image {
  int64_t height, width;
  uint8_t *pixels; /* blue, green and red for each, as the models were trained */
} image;

static void fail(const char *what, const char *why) {
  fprintf(stderr, "ocr: %s: %s\n", what, why);
  exit(1);
}

static void *allocate(size_t count, size_t size) {
  void *zeros = calloc(count, size);
  if (!zeros)
    fail("out of memory", "the image is too large");
  return zeros;
}

static image load_image(const char *path) {
  png_image png = {.version = PNG_IMAGE_VERSION};
  if (!png_image_begin_read_from_file(&png, path))
    fail(path, png.message);
  png.format = PNG_FORMAT_BGR;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  image loaded = {png.height, png.width, allocate((size_t)png.height * png.width, CHANNELS)};
  const png_color paper = {255, 255, 255}; /* shows through where the image is transparent */
  if (!png_image_finish_read(&png, &paper, loaded.pixels, 0, NULL))
    fail(path, png.message);
  return loaded;
}

/* A channel's value at a point between the centres of four pixels. */
static double sample(const image *from, double y, double x, int channel) {
  double sum = 0;
  for (int corner = 0; corner < 4; ++corner) {
    double row = floor(y) + (corner >> 1), column = floor(x) + (corner & 1);
    double weight = (1 - fabs(y - row)) * (1 - fabs(x - column));
    int64_t inner_row = (int64_t)fmin(fmax(row, 0), from->height - 1);
    int64_t inner_column = (int64_t)fmin(fmax(column, 0), from->width - 1);
    sum += weight * from->pixels[(inner_row * from->width + inner_column) * CHANNELS + channel];
  }
  return sum;
}

/* Scales the image to `height` by `width`, as planes from -1 to 1 with zeros on their right. */
static float *prepare(const image *from, int64_t height, int64_t width, int64_t padded_width) {
  float *planes = allocate(CHANNELS * height * padded_width, sizeof(float));
  for (int channel = 0; channel < CHANNELS; ++channel)
    for (int64_t row = 0; row < height; ++row)
      for (int64_t column = 0; column < width; ++column) {
        double y = (row + 0.5) * from->height / height - 0.5;
        double x = (column + 0.5) * from->width / width - 0.5;
        planes[(channel * height + row) * padded_width + column] =
            sample(from, y, x, channel) / 127.5 - 1;
      }
  return planes;
}

/* CTC decoding: takes each step's likeliest class, and drops repeats and blanks. Class 0 is the
 * blank. The dictionary's characters follow, and in most models a space. */
static void print_text(const float *scores, int64_t steps, int64_t classes,
                       const dictionary *known) {
  int64_t previous = 0;
  for (int64_t step = 0; step < steps; ++step, scores += classes) {
    int64_t best = 0;
    for (int64_t i = 1; i < classes; ++i)
      if (scores[i] > scores[best])
        best = i;
    if (best != 0 && best != previous)
      fputs(best <= known->count ? known->characters[best - 1] : " ", stdout);
    previous = best;
  }
  putchar('\n');
}

static void read_line(recogniser_t *net, const dictionary *known, const char *path) {
  image line = load_image(path);
  int64_t height = recogniser_model()->entries[0]->inputs[0]->axes[2]->extent;
  int64_t width = (line.width * height + line.height - 1) / line.height;
  recogniser_dims dims = {.width = width > MIN_WIDTH ? width : MIN_WIDTH};

  ingot_shape shape;
  if (recogniser_shapes(net, &dims, &shape, NULL) != INGOT_OK)
    fail(path, recogniser_error(net));
  int64_t steps = shape.extents[1], classes = shape.extents[2];
  if (shape.rank != 3 || (classes != known->count + 1 && classes != known->count + 2))
    fail("the dictionary is not this model's", "it needs a character for each class");

  float *planes = prepare(&line, height, width, dims.width);
  float *scores = allocate(steps * classes, sizeof(float));
  if (recogniser_run(net, &dims, planes, scores) != INGOT_OK)
    fail(path, recogniser_error(net));
  print_text(scores, steps, classes, known);

  free(scores);
  free(planes);
  free(line.pixels);
}

int main(int argc, char **argv) {
  if (argc < 3)
    fail("usage", "ocr DICTIONARY.txt|inference.yml LINE.png...");
  dictionary *known = dictionary_load(argv[1]);
  if (!known)
    fail(argv[1], "cannot be read as a list of characters");
  recogniser_t *net;
  if (recogniser_create(NULL, &net) != INGOT_OK)
    fail("the model cannot start", recogniser_error(NULL));

  for (int i = 2; i < argc; ++i)
    read_line(net, known, argv[i]);

  recogniser_destroy(net);
  free(known);
  return 0;
}
