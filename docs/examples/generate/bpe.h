/* GPT-2's byte-pair encoding. Its merges.txt defines all of it: the first 256 tokens are the bytes,
 * each merge makes the next, and the last one ends a text. */
#pragma once

#include <stdint.h>
#include <stdio.h>

enum { BPE_TOKENS = 50257, BPE_END_OF_TEXT = BPE_TOKENS - 1 };

typedef struct bpe bpe;

/* Null if the file cannot be read, or is not GPT-2's. Release the result with free(). */
bpe *bpe_load(const char *merges_path);

/* `tokens` needs room for one token for each byte of `text`. Returns their number. All characters
 * outside ASCII count as letters, so beside other scripts' punctuation a word may be cut otherwise
 * than GPT-2's own tokenizer cuts it. */
int bpe_encode(const bpe *vocabulary, const char *text, int64_t *tokens);

void bpe_print(const bpe *vocabulary, int64_t token, FILE *stream);
