/* The format of a file of external weights, for the compiler that writes it and the runtime that
 * reads it. It is a header, zeros, the weights from a fixed offset on, and the checksum of those.
 * Numbers are little-endian, as every target is. */
#ifndef INGOT_WEIGHTS_FILE_H
#define INGOT_WEIGHTS_FILE_H

#include <stdint.h>
#include <string.h>

#define INGOT_WEIGHTS_MAGIC "INGOTWTS"
#define INGOT_WEIGHTS_SUFFIX ".weights"

enum { INGOT_WEIGHTS_VERSION = 1, INGOT_WEIGHTS_START = 4096, INGOT_CHECKSUM_STRIPE = 32 };

struct ingot_weights_header {
  char magic[8];
  int64_t version;
  uint64_t fingerprint;
  int64_t bytes; /* of the weights and the slack after them; whole stripes */
};

/* XXH64 with seed 0, of one or more whole stripes. LLVM's cannot be fed in parts or be linked into
 * a model. Start from all zeros. */
struct ingot_checksum {
  uint64_t lanes[4];
  uint64_t bytes;
};

static const uint64_t ingot_checksum_primes[] = {0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F,
                                                 0x165667B19E3779F9, 0x85EBCA77C2B2AE63};

static inline uint64_t ingot_checksum_round(uint64_t lane, uint64_t word) {
  const uint64_t *prime = ingot_checksum_primes;
  return __builtin_rotateleft64(lane + (word * prime[1]), 31) * prime[0];
}

static inline void ingot_checksum_add(struct ingot_checksum *sum, const char *data, int64_t bytes) {
  const uint64_t *prime = ingot_checksum_primes;
  uint64_t lanes[4] = {prime[0] + prime[1], prime[1], 0, -prime[0]};
  if (sum->bytes > 0)
    memcpy(lanes, sum->lanes, sizeof lanes);
  for (int64_t offset = 0; offset < bytes; offset += INGOT_CHECKSUM_STRIPE) {
    uint64_t words[4];
    memcpy(words, data + offset, sizeof words);
    for (int i = 0; i < 4; ++i)
      lanes[i] = ingot_checksum_round(lanes[i], words[i]);
  }
  memcpy(sum->lanes, lanes, sizeof lanes);
  sum->bytes += bytes;
}

static inline uint64_t ingot_checksum_finish(const struct ingot_checksum *sum) {
  const uint64_t *prime = ingot_checksum_primes;
  const int turns[4] = {1, 7, 12, 18};
  uint64_t hash = 0;
  for (int i = 0; i < 4; ++i)
    hash += __builtin_rotateleft64(sum->lanes[i], turns[i]);
  for (int i = 0; i < 4; ++i) /* NOLINT(modernize-loop-convert): this is C too */
    hash = ((hash ^ ingot_checksum_round(0, sum->lanes[i])) * prime[0]) + prime[3];
  hash += sum->bytes;
  hash = (hash ^ (hash >> 33)) * prime[1];
  hash = (hash ^ (hash >> 29)) * prime[2];
  return hash ^ (hash >> 32);
}

#endif
