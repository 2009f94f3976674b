/* Continues a text with GPT-2, always by the likeliest token. The model's instance keeps the keys
 * and values of the tokens so far, so each call passes only the new ones. */
#include "bpe.h"
#include "gpt2.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CONTEXT = 1024, NEW_TOKENS = 64 };

static void fail(const char *what, const char *why) {
  fprintf(stderr, "generate: %s: %s\n", what, why);
  exit(1);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Shows the model tokens `seen` to `total` - 1, and returns the likeliest next one. */
static int64_t predict(gpt2_t *net, const int64_t *tokens, int seen, int total, float *logits) {
  static int64_t mask[CONTEXT], positions[CONTEXT];
  for (int i = seen; i < total; ++i) {
    mask[i] = 1;
    positions[i] = i;
  }
  gpt2_dims dims = {.sequence = total - seen, .total = total};
  if (gpt2_run(net, &dims, tokens + seen, mask, positions + seen, logits) != INGOT_OK)
    fail("the model failed", gpt2_error(net));

  const float *last = logits + (dims.sequence - 1) * BPE_TOKENS;
  int64_t best = 0;
  for (int token = 1; token < BPE_TOKENS; ++token)
    if (last[token] > last[best])
      best = token;
  return best;
}

int main(int argc, char **argv) {
  if (argc != 3 || !*argv[2])
    fail("usage", "generate merges.txt PROMPT");
  bpe *vocabulary = bpe_load(argv[1]);
  if (!vocabulary)
    fail(argv[1], "cannot be read as GPT-2's merges");
  int64_t *tokens = malloc((strlen(argv[2]) + NEW_TOKENS) * sizeof *tokens);
  if (!tokens)
    fail("the prompt", "out of memory");
  int prompt = bpe_encode(vocabulary, argv[2], tokens);
  if (prompt + NEW_TOKENS > CONTEXT)
    fail("the prompt", "leaves no room for 64 more of GPT-2's 1,024 tokens");
  float *logits = malloc(sizeof *logits * prompt * BPE_TOKENS);
  if (!logits)
    fail("the prompt", "out of memory");
  gpt2_t *net;
  if (gpt2_create(NULL, &net) != INGOT_OK)
    fail("cannot load the model", gpt2_error(NULL));

  fputs(argv[2], stdout);
  double start = seconds();
  int total = prompt;
  for (int seen = 0; total < prompt + NEW_TOKENS; seen = total++) {
    tokens[total] = predict(net, tokens, seen, total, logits);
    if (tokens[total] == BPE_END_OF_TEXT)
      break;
    bpe_print(vocabulary, tokens[total], stdout);
    fflush(stdout);
  }
  double elapsed = seconds() - start;

  printf("\n\n%d tokens, %.1f a second:", total - prompt, (total - prompt) / elapsed);
  for (int i = prompt; i < total; ++i)
    printf(" %d", (int)tokens[i]);
  printf("\n");
  gpt2_destroy(net);
  free(logits);
  free(tokens);
  free(vocabulary);
  return 0;
}
