/* Prints the scores of the point X Y. */
#include "classifier.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s X Y\n", argv[0]);
    return 2;
  }
  const float point[2] = {strtof(argv[1], NULL), strtof(argv[2], NULL)};
  float scores[3];
  classifier_t *net;
  ingot_status status = classifier_create(NULL, &net);
  if (status == INGOT_OK)
    status = classifier_run(net, point, scores);
  if (status == INGOT_OK)
    printf("right %.4f, left %.4f, above %.4f\n", scores[0], scores[1], scores[2]);
  else
    fprintf(stderr, "%s\n", classifier_error(net));
  classifier_destroy(net);
  return status != INGOT_OK;
}
