/* The characters that a PaddleOCR recogniser tells apart. */
#ifndef DICTIONARY_H
#define DICTIONARY_H

enum { MAX_CHARACTERS = 65536, CHARACTER_BYTES = 32 };

typedef struct dictionary {
  int count;
  char characters[MAX_CHARACTERS][CHARACTER_BYTES]; /* in UTF-8 */
} dictionary;

/* Reads a file with a character on each line, or the character_dict of an inference.yml. Returns
 * null if it is neither. The caller frees the result. */
dictionary *dictionary_load(const char *path);

#endif
