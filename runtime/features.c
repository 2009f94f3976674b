/* Which version of the kernels this processor runs. The runtime itself uses only baseline
 * instructions.
 */
#include "runtime/instance.h"

#include <pthread.h>
#include <stdio.h>

#ifdef __x86_64__
#include <cpuid.h>

static uint32_t saved_state(void) {
  unsigned words[4] = {0};
  if (!__get_cpuid(1, &words[0], &words[1], &words[2], &words[3]) || !(words[2] & bit_OSXSAVE))
    return 0;
  uint32_t low = 0;
  __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

static bool is_present(const struct ingot_feature *feature) {
  unsigned words[4] = {0};
  if (!__get_cpuid_count(feature->leaf, feature->subleaf, &words[0], &words[1], &words[2],
                         &words[3]))
    return false;
  return (words[feature->word] >> feature->bit & 1) &&
         (feature->state == 0 || (saved_state() & feature->state) == feature->state);
}
#else
#include <sys/auxv.h>

static bool is_present(const struct ingot_feature *feature) {
  return getauxval(feature->leaf) >> feature->bit & 1;
}
#endif

static const struct ingot_version *chosen;
static char refusal[1024];

/* Says so in `refusal` if it does. */
static bool lacks_features(const struct ingot_version *version) {
  size_t length = 0;
  for (int64_t i = 0; i < version->feature_count && length < sizeof refusal; ++i)
    if (!is_present(version->features[i]))
      length += snprintf(refusal + length, sizeof refusal - length, "%s%s",
                         length ? ", " : "this processor lacks ", version->features[i]->name);
  if (length > 0 && length < sizeof refusal)
    (void)snprintf(refusal + length, sizeof refusal - length,
                   ": the library was compiled for %s; compile the model with another --cpu",
                   ingot_rt_model.cpu);
  return length > 0;
}

static void choose_version(void) {
  for (int64_t i = 0; i < ingot_rt_program.version_count && !chosen; ++i)
    if (!lacks_features(ingot_rt_program.versions[i]))
      chosen = ingot_rt_program.versions[i];
}

const struct ingot_version *ingot_rt_chosen_version(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, choose_version);
  return chosen;
}

const char *ingot_rt_chosen_cpu(void) { return ingot_rt_chosen_version() ? chosen->cpu : NULL; }

ingot_status ingot_rt_check_features(void) {
  return ingot_rt_chosen_version() ? INGOT_OK
                                   : ingot_rt_fail_globally(INGOT_UNSUPPORTED_CPU, "%s", refusal);
}
