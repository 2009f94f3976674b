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
  return high - low;
}

static float area(const float *box, float margin) {
  float width = box[2] - box[0];
  float height = box[3] - box[1];
  return width < 0 || height < 0 ? 0 : (width + margin) * (height + margin);
}

static bool covers(const float *a, const float *b, float threshold) {
  float width = overlap(a, b, 0);
  float height = overlap(a, b, 1);
  float shared = width * height;
  return width > 0 && height > 0 && shared / (area(a, 0) + area(b, 0) - shared) > threshold;
}

static bool covers_closed(const float *a, const float *b, float threshold, float margin) {
  if ((b[0] > a[2]) | (b[2] < a[0]) | (b[1] > a[3]) | (b[3] < a[1]))
    return threshold < 0;
  float shared = (overlap(a, b, 0) + margin) * (overlap(a, b, 1) + margin);
  return !(shared / (area(a, margin) + area(b, margin) - shared) <= threshold);
}

void ingot_rt_suppress(float (*boxes)[4], uint8_t *keep, int64_t count, float threshold,
                       int64_t limit, float margin, float decay) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    keep[i] = keep[i] && kept < limit;
    for (int64_t earlier = 0; keep[i] && earlier < kept; ++earlier)
      keep[i] = margin < 0 ? !covers(boxes[earlier], boxes[i], threshold)
                           : !covers_closed(boxes[earlier], boxes[i], threshold, margin);
    if (!keep[i])
      continue;
    memmove(boxes[kept++], boxes[i], sizeof *boxes);
    if (threshold > 0.5F)
      threshold *= decay;
  }
}
