#include "bpe.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 256, LONGEST = 128 };

typedef struct piece {
  unsigned char bytes[LONGEST];
  int length;
  /* The length of the left one of the two that it was merged from. */
  int split;
} piece;

struct bpe {
  piece pieces[BPE_TOKENS];
  int token_of_byte[BYTES];
};

static bool is_visible(int byte) {
  return (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
}

/* The visible bytes come first. Returns their number. */
static int number_bytes(bpe *vocabulary) {
  int visible = 0;
  for (int byte = 0; byte < BYTES; ++byte)
    visible += is_visible(byte);
  int next[2] = {visible, 0};
  for (int byte = 0; byte < BYTES; ++byte) {
    int token = next[is_visible(byte)]++;
    vocabulary->token_of_byte[byte] = token;
    vocabulary->pieces[token] = (piece){.bytes = {byte}, .length = 1};
  }
  return visible;
}

/* The file writes a visible byte as that code point, and the others as those from 256 on. */
static bool read_merge(FILE *file, const piece *invisible, int invisible_count, piece *merged) {
  for (int code; (code = getc(file)) != '\n';) {
    if (code == ' ') {
      merged->split = merged->length;
      continue;
    }
    if (code >= 0x80)
      code = (code & 0x1f) << 6 | (getc(file) & 0x3f);
    if (code == EOF || code >= BYTES + invisible_count || merged->length == LONGEST)
      return false;
    merged->bytes[merged->length++] = code < BYTES ? code : invisible[code - BYTES].bytes[0];
  }
  return merged->split > 0;
}

bpe *bpe_load(const char *merges_path) {
  FILE *file = fopen(merges_path, "r");
  if (!file)
    return NULL;
  bpe *vocabulary = calloc(1, sizeof *vocabulary);
  char version[LONGEST];
  bool valid = vocabulary && fgets(version, sizeof version, file) && version[0] == '#';
  int visible = valid ? number_bytes(vocabulary) : 0;
  for (int token = BYTES; valid && token < BPE_END_OF_TEXT; ++token)
    valid =
        read_merge(file, vocabulary->pieces + visible, BYTES - visible, vocabulary->pieces + token);
  fclose(file);
  if (valid)
    return vocabulary;
  free(vocabulary);
  return NULL;
}

typedef enum kind { END, SPACE, LETTER, DIGIT, OTHER } kind;

static kind kind_of(unsigned char byte) {
  if (byte >= 0x80 || isalpha(byte))
    return LETTER;
  if (isspace(byte))
    return SPACE;
  if (isdigit(byte))
    return DIGIT;
  return byte ? OTHER : END;
}

/* A word is a contraction, or a run of one kind with the space before it. */
static int word_length(const char *text) {
  static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d", NULL};
  for (const char *const *ending = contractions; *ending; ++ending)
    if (strncmp(text, *ending, strlen(*ending)) == 0)
      return (int)strlen(*ending);
  int length = text[0] == ' ' && text[1];
  kind run = kind_of(text[length]);
  if (run == SPACE)
    length = 0;
  while (kind_of(text[length]) == run)
    ++length;
  return run == SPACE && length > 1 && text[length] ? length - 1 : length;
}

/* Applies each merge in turn. That is slow for a book, and quick enough for a prompt. */
static int encode_word(const bpe *vocabulary, const char *word, int count, int64_t *tokens) {
  for (int i = 0; i < count; ++i)
    tokens[i] = vocabulary->token_of_byte[(unsigned char)word[i]];
  for (int token = BYTES; token < BPE_END_OF_TEXT && count > 1; ++token) {
    const piece *merged = &vocabulary->pieces[token];
    const char *text = word;
    for (int i = 0; i + 1 < count; text += vocabulary->pieces[tokens[i++]].length)
      if (vocabulary->pieces[tokens[i]].length == merged->split &&
          vocabulary->pieces[tokens[i + 1]].length == merged->length - merged->split &&
          memcmp(text, merged->bytes, merged->length) == 0) {
        tokens[i] = token;
        --count;
        memmove(tokens + i + 1, tokens + i + 2, (count - i - 1) * sizeof *tokens);
      }
  }
  return count;
}

int bpe_encode(const bpe *vocabulary, const char *text, int64_t *tokens) {
  int count = 0;
  while (*text) {
    int length = word_length(text);
    count += encode_word(vocabulary, text, length, tokens + count);
    text += length;
  }
  return count;
}

void bpe_print(const bpe *vocabulary, int64_t token, FILE *stream) {
  fwrite(vocabulary->pieces[token].bytes, 1, vocabulary->pieces[token].length, stream);
}
