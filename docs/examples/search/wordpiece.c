#include "wordpiece.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PIECES = 32768, MAX_WORD = 100, PIECE_BYTES = MAX_WORD + sizeof "##" };

typedef struct piece {
  char text[PIECE_BYTES];
  int token;
} piece;

struct wordpiece {
  piece sorted[MAX_PIECES];
  int count;
  int first, last, unknown;
};

static int compare_pieces(const void *left, const void *right) {
  return strcmp(((const piece *)left)->text, ((const piece *)right)->text);
}

/* The token spelled by `prefix` and `length` bytes of `text`, or -1. */
static int find(const wordpiece *vocabulary, const char *prefix, const char *text, int length) {
  piece key;
  snprintf(key.text, sizeof key.text, "%s%.*s", prefix, length, text);
  const piece *found =
      bsearch(&key, vocabulary->sorted, vocabulary->count, sizeof key, compare_pieces);
  return found ? found->token : -1;
}

wordpiece *wordpiece_load(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file)
    return NULL;
  wordpiece *vocabulary = calloc(1, sizeof *vocabulary);
  while (vocabulary && vocabulary->count < MAX_PIECES) {
    piece *next = &vocabulary->sorted[vocabulary->count];
    if (!fgets(next->text, sizeof next->text, file))
      break;
    next->text[strcspn(next->text, "\r\n")] = '\0';
    next->token = vocabulary->count++;
  }
  int read_whole_file = feof(file);
  fclose(file);
  if (!vocabulary)
    return NULL;

  qsort(vocabulary->sorted, vocabulary->count, sizeof(piece), compare_pieces);
  vocabulary->first = find(vocabulary, "[CLS]", "", 0);
  vocabulary->last = find(vocabulary, "[SEP]", "", 0);
  vocabulary->unknown = find(vocabulary, "[UNK]", "", 0);
  if (read_whole_file && vocabulary->first >= 0 && vocabulary->last >= 0 &&
      vocabulary->unknown >= 0)
    return vocabulary;
  free(vocabulary);
  return NULL;
}

void wordpiece_free(wordpiece *vocabulary) { free(vocabulary); }

/* Splits a word into its longest known pieces, from the left. Returns 0 if that cannot be done. */
static int split_word(const wordpiece *vocabulary, const char *word, int length,
                      int64_t tokens[MAX_WORD]) {
  if (length > MAX_WORD)
    return 0;
  char lower[MAX_WORD];
  for (int i = 0; i < length; ++i)
    lower[i] = (char)tolower((unsigned char)word[i]);

  int count = 0;
  for (int start = 0, end = length; start < length; start = end, end = length) {
    int token;
    while ((token = find(vocabulary, start ? "##" : "", lower + start, end - start)) < 0)
      if (--end == start)
        return 0;
    tokens[count++] = token;
  }
  return count;
}

/* A punctuation mark is a word of its own. */
static int word_length(const char *text) {
  int length = 0;
  while (text[length] && !isspace((unsigned char)text[length]) &&
         !ispunct((unsigned char)text[length]))
    ++length;
  return length ? length : 1;
}

int wordpiece_encode(const wordpiece *vocabulary, const char *text, int64_t *tokens, int capacity) {
  int count = 0;
  tokens[count++] = vocabulary->first;
  for (int length; *text; text += length) {
    length = word_length(text);
    if (isspace((unsigned char)*text))
      continue;
    int64_t pieces[MAX_WORD];
    int piece_count = split_word(vocabulary, text, length, pieces);
    if (piece_count == 0)
      pieces[piece_count++] = vocabulary->unknown;
    if (count + piece_count >= capacity)
      break;
    memcpy(tokens + count, pieces, piece_count * sizeof *pieces);
    count += piece_count;
  }
  tokens[count++] = vocabulary->last;
  return count;
}
