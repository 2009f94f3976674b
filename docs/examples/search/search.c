/* Finds the line of a file that is nearest in meaning to a question, with all-MiniLM-L6-v2. */
#include "minilm.h"
#include "wordpiece.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WIDTH = 384, MAX_TOKENS = 512, SHOWN = 3 };

typedef struct match {
  char *text;
  float score;
} match;

static void fail(const char *what, const char *why) {
  fprintf(stderr, "search: %s: %s\n", what, why);
  exit(1);
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static float dot(const float *left, const float *right) {
  float sum = 0;
  for (int i = 0; i < WIDTH; ++i)
    sum += left[i] * right[i];
  return sum;
}

/* A sentence's meaning is the direction of the mean of its tokens' vectors. */
static void embed(minilm_t *net, const wordpiece *vocabulary, const char *text,
                  float embedding[WIDTH]) {
  static int64_t tokens[MAX_TOKENS], mask[MAX_TOKENS], types[MAX_TOKENS];
  static float hidden[MAX_TOKENS * WIDTH];
  int count = wordpiece_encode(vocabulary, text, tokens, MAX_TOKENS);
  for (int i = 0; i < count; ++i)
    mask[i] = 1;

  minilm_dims dims = {.sequence_length = count};
  if (minilm_run(net, &dims, tokens, mask, types, hidden) != INGOT_OK)
    fail("the model failed", minilm_error(net));

  memset(embedding, 0, WIDTH * sizeof *embedding);
  for (int i = 0; i < count * WIDTH; ++i)
    embedding[i % WIDTH] += hidden[i];
  float norm = sqrtf(dot(embedding, embedding));
  for (int i = 0; i < WIDTH; ++i)
    embedding[i] /= norm;
}

/* Keeps `best` in falling order of score. */
static void rank(match best[SHOWN], const char *text, float score) {
  match candidate = {strdup(text), score};
  for (int i = 0; i < SHOWN && candidate.text; ++i)
    if (!best[i].text || candidate.score > best[i].score) {
      match displaced = best[i];
      best[i] = candidate;
      candidate = displaced;
    }
  free(candidate.text);
}

int main(int argc, char **argv) {
  if (argc != 4)
    fail("usage", "search vocab.txt LINES.txt QUESTION");
  wordpiece *vocabulary = wordpiece_load(argv[1]);
  if (!vocabulary)
    fail(argv[1], "cannot be read as a WordPiece vocabulary");
  FILE *lines = fopen(argv[2], "r");
  if (!lines)
    fail(argv[2], "cannot be opened");

  double start = milliseconds();
  minilm_t *net;
  if (minilm_create(NULL, &net) != INGOT_OK)
    fail("the model cannot start", minilm_error(NULL));
  float question[WIDTH];
  embed(net, vocabulary, argv[3], question);
  double first_result = milliseconds();

  match best[SHOWN] = {0};
  int count = 0;
  char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, lines) > 0; ++count) {
    line[strcspn(line, "\r\n")] = '\0';
    float embedding[WIDTH];
    embed(net, vocabulary, line, embedding);
    rank(best, line, dot(question, embedding));
  }
  double end = milliseconds();
  if (count == 0)
    fail(argv[2], "has no lines");

  printf("Question: %s\nAnswer:   %s\n\n", argv[3], best[0].text);
  for (int i = 0; i < SHOWN && best[i].text; ++i) {
    printf("  %.4f  %s\n", best[i].score, best[i].text);
    free(best[i].text);
  }
  printf("\nThe first embedding took %.1f ms with start-up, and %d more took %.1f ms each.\n",
         first_result - start, count, (end - first_result) / count);

  free(line);
  fclose(lines);
  minilm_destroy(net);
  wordpiece_free(vocabulary);
  return 0;
}
