/* Algorithms too irregular to gain from generated code. A library holds only those it calls. */
#include "runtime/services.h"

#include <stdbool.h>
#include <string.h>

static bool precedes(struct ingot_keyed a, struct ingot_keyed b) {
  return a.key != b.key ? a.key < b.key : a.position < b.position;
}

static void sift_down(struct ingot_keyed *heap, int64_t count, int64_t hole,
                      struct ingot_keyed item) {
  for (int64_t child = (2 * hole) + 1; child < count; child = (2 * hole) + 1) {
    child += child + 1 < count && precedes(heap[child + 1], heap[child]);
    if (!precedes(heap[child], item))
      break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = item;
}

/* A heap needs no memory, has no bad case, and stops early when few items are wanted. */
void ingot_rt_sort(struct ingot_keyed *items, int64_t count, int64_t wanted) {
  for (int64_t root = (count / 2) - 1; root >= 0; --root)
    sift_down(items, count, root, items[root]);
  for (int64_t last = count - 1; last >= count - wanted && last > 0; --last) {
    struct ingot_keyed displaced = items[last];
    items[last] = items[0];
    sift_down(items, last, 0, displaced);
  }
}

static float overlap(const float *a, const float *b, int axis) {
  float low = a[axis] > b[axis] ? a[axis] : b[axis];
  float high = a[axis + 2] < b[axis + 2] ? a[axis + 2] : b[axis + 2];
  return high > low ? high - low : 0;
}

static float area(const float *box) { return (box[2] - box[0]) * (box[3] - box[1]); }

static bool covers(const float *a, const float *b, float threshold) {
  float shared = overlap(a, b, 0) * overlap(a, b, 1);
  return shared > 0 && shared / (area(a) + area(b) - shared) > threshold;
}

void ingot_rt_suppress(float (*boxes)[4], uint8_t *keep, int64_t count, float threshold,
                       int64_t limit) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    keep[i] = keep[i] && kept < limit;
    for (int64_t earlier = 0; keep[i] && earlier < kept; ++earlier)
      keep[i] = !covers(boxes[earlier], boxes[i], threshold);
    if (keep[i])
      memmove(boxes[kept++], boxes[i], sizeof *boxes);
  }
}
