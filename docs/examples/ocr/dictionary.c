#include "dictionary.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In YAML, '#' stands for # and '''' for '. */
static char *unquote(char *text) {
  if (text[0] != '\'')
    return text;
  char *to = text;
  for (const char *from = text + 1; from[0] && from[1]; from += *from == '\'' ? 2 : 1)
    *to++ = *from;
  *to = '\0';
  return text;
}

static bool add(dictionary *known, const char *character) {
  if (known->count == MAX_CHARACTERS || strlen(character) >= CHARACTER_BYTES)
    return false;
  strcpy(known->characters[known->count++], character);
  return true;
}

dictionary *dictionary_load(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file)
    return NULL;
  const char *extension = strrchr(path, '.');
  bool yaml = extension && strcmp(extension, ".yml") == 0;

  dictionary *known = calloc(1, sizeof *known);
  bool valid = known, in_list = false;
  char *line = NULL;
  for (size_t capacity = 0; valid && getline(&line, &capacity, file) > 0;) {
    line[strcspn(line, "\r\n")] = '\0';
    char *item = line + strspn(line, " ");
    if (!yaml)
      valid = add(known, line);
    else if (in_list && strncmp(item, "- ", 2) == 0)
      valid = item[2] != '"' && add(known, unquote(item + 2)); /* escapes are not read */
    else
      in_list = strcmp(item, "character_dict:") == 0;
  }
  free(line);
  fclose(file);
  if (valid && known->count > 0)
    return known;
  free(known);
  return NULL;
}
