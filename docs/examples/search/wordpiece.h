/* The tokenizer of BERT's uncased models, for ASCII text. Accents are not stripped, so a word that
 * has one becomes the unknown token. */
#ifndef WORDPIECE_H
#define WORDPIECE_H

#include <stdint.h>

typedef struct wordpiece wordpiece;

/* Reads a vocab.txt, whose line numbers are the tokens. Returns null if it is not one. */
wordpiece *wordpiece_load(const char *path);
void wordpiece_free(wordpiece *vocabulary);

/* Writes [CLS], the tokens of `text` and [SEP], and returns how many that makes. Words that do not
 * fit in `capacity`, which is at least 2, are left out. */
int wordpiece_encode(const wordpiece *vocabulary, const char *text, int64_t *tokens, int capacity);

#endif
