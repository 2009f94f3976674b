#include "cli/BenchPeak.h"

#include "cli/Library.h"
#include "compiler/output/Targets.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <sched.h>
#include <thread>

using namespace llvm;

namespace ingot::cli {
namespace {

/// A loop of one kind of instruction on registers alone.
struct PeakLoop {
  StringRef arithmetic;
  /// As LLVM names it, or empty if every CPU has the instruction.
  StringRef feature;
  /// For each accumulator in each round.
  int64_t operations;
  void (*run)();
};

constexpr int64_t rounds = 2048;

// The loops are in assembly, so that they are the same however this file is compiled. `\r` is an
// accumulator's number. There are enough of those to hide an instruction's latency in every pipe.
#if defined(__x86_64__)

constexpr int64_t accumulators = 12;

#define PEAK_LOOP(CLEAR, STEP, LEAVE)                                                              \
  [] {                                                                                             \
    int64_t left = rounds;                                                                         \
    asm volatile(".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" CLEAR "\n.endr\n"                \
                 ".p2align 6\n1:\n"                                                                \
                 ".irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" STEP "\n.endr\n"                             \
                 "dec %0\njnz 1b\n" LEAVE                                                          \
                 : "+r"(left)                                                                      \
                 :                                                                                 \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",   \
                   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                  \
  }
#define SSE_LOOP(STEP) PEAK_LOOP("xorps %%xmm\\r, %%xmm\\r", STEP, "")
#define AVX_LOOP(STEP) PEAK_LOOP("vxorps %%xmm\\r, %%xmm\\r, %%xmm\\r", STEP, "vzeroupper")
#define FUSED(NAME, V) NAME " %%" V "14, %%" V "15, %%" V "\\r"
#define APART(MULTIPLY, ADD, V)                                                                    \
  MULTIPLY " %%" V "14, %%" V "15, %%" V "13\n" ADD " %%" V "13, %%" V "\\r, %%" V "\\r"
#define SSE_APART(MULTIPLY, ADD)                                                                   \
  "movaps %%xmm14, %%xmm13\n" MULTIPLY " %%xmm15, %%xmm13\n" ADD " %%xmm13, %%xmm\\r"

/// The fastest of each kind comes first.
constexpr PeakLoop loops[] = {
    {"f32", "avx512f", 32, AVX_LOOP(FUSED("vfmadd231ps", "zmm"))},
    {"f32", "fma", 16, AVX_LOOP(FUSED("vfmadd231ps", "ymm"))},
    {"f32", "avx", 16, AVX_LOOP(APART("vmulps", "vaddps", "ymm"))},
    {"f32", "", 8, SSE_LOOP(SSE_APART("mulps", "addps"))},
    {"bf16", "avx512bf16", 64, AVX_LOOP(FUSED("vdpbf16ps", "zmm"))},
    {"int8", "avx512vnni", 128, AVX_LOOP(FUSED("vpdpbusd", "zmm"))},
    {"int8", "avxvnni", 64, AVX_LOOP(FUSED("%{vex%} vpdpbusd", "ymm"))},
    {"int8", "avx512bw", 64, AVX_LOOP(APART("vpmaddwd", "vpaddd", "zmm"))},
    {"int8", "avx2", 32, AVX_LOOP(APART("vpmaddwd", "vpaddd", "ymm"))},
    {"int8", "", 16, SSE_LOOP(SSE_APART("pmaddwd", "paddd"))},
};

#else

constexpr int64_t accumulators = 22;

#define ACCUMULATORS "0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29"
#define PEAK_LOOP(EXTENSION, STEP)                                                                 \
  [] {                                                                                             \
    int64_t left = rounds;                                                                         \
    asm volatile(".arch_extension " EXTENSION "\n"                                                 \
                 ".irp r," ACCUMULATORS ",30,31\nmovi v\\r\\().16b, 0\n.endr\n1:\n"                \
                 ".irp r," ACCUMULATORS "\n" STEP "\n.endr\n"                                      \
                 "subs %0, %0, 1\nb.ne 1b"                                                         \
                 : "+r"(left)                                                                      \
                 :                                                                                 \
                 : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18",      \
                   "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29",    \
                   "v30", "v31");                                                                  \
  }

constexpr PeakLoop loops[] = {
    {"f32", "", 8, PEAK_LOOP("simd", "fmla v\\r\\().4s, v30.4s, v31.4s")},
    {"bf16", "bf16", 16, PEAK_LOOP("bf16", "bfdot v\\r\\().4s, v30.8h, v31.8h")},
    {"int8", "dotprod", 32, PEAK_LOOP("dotprod", "sdot v\\r\\().4s, v30.16b, v31.16b")},
};

#endif

bool hasFeature(Expected<cpu::Target> target, StringRef feature) {
  std::optional<cpu::Target> known = expectedToOptional(std::move(target));
  return known && is_contained(split(known->features, ','), ("+" + feature).str());
}

/// Linux may leave two new threads on one CPU for longer than they live, so each takes its own.
class FreeCpus {
public:
  FreeCpus() { sched_getaffinity(0, sizeof free, &free); }

  /// Keeps the calling thread on the CPU that the system picks among them, if any is left.
  void take() {
    std::scoped_lock lock(mutex);
    int cpu = sched_setaffinity(0, sizeof free, &free) == 0 ? sched_getcpu() : -1;
    if (cpu < 0)
      return;
    cpu_set_t own{};
    CPU_SET(cpu, &own);
    CPU_CLR(cpu, &free);
    sched_setaffinity(0, sizeof own, &own);
  }

private:
  std::mutex mutex;
  cpu_set_t free{};
};

/// The rate in the best of many short windows, since other work can only lower it. The threads
/// share the windows, so those that share a core count for what they do together.
double bestRate(const PeakLoop &loop, int64_t threads) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::nanoseconds window = std::chrono::milliseconds(4);
  std::array<std::atomic<int64_t>, 25> finished{};
  FreeCpus cpus;
  Clock::time_point start = Clock::now();
  auto work = [&] {
    cpus.take();
    while (true) {
      loop.run();
      int64_t index = (Clock::now() - start) / window;
      if (index >= std::ssize(finished))
        return;
      finished[index].fetch_add(1, std::memory_order_relaxed);
    }
  };
  std::vector<std::thread> workers(threads);
  for (std::thread &worker : workers)
    worker = std::thread(work);
  for (std::thread &worker : workers)
    worker.join();
  int64_t most = *llvm::max_element(finished);
  return static_cast<double>(most * rounds * accumulators * loop.operations) /
         static_cast<double>(window.count());
}

} // namespace

StringRef arithmeticOf(const ingot_step_info &step) {
  SmallVector<StringRef> words;
  SplitString(step.description, words, " ,");
  for (StringRef narrow : {"int8", "bf16"})
    if (is_contained(words, narrow))
      return narrow;
  return "f32";
}

std::optional<double> measurePeak(const ingot_model &model, StringRef arithmetic, int64_t threads) {
  // A virtual machine may hide what the processor's name implies.
  auto isUsable = [&](StringRef feature) {
    return feature.empty() ||
           (hasFeature(resolveTarget(model.triple, chosenCpuOf(model)), feature) &&
            hasFeature(resolveTarget(), feature));
  };
  const PeakLoop *loop = find_if(loops, [&](const PeakLoop &each) {
    return each.arithmetic == arithmetic && isUsable(each.feature);
  });
  double rate = loop == std::end(loops) ? 0 : bestRate(*loop, threads);
  return rate > 0 ? std::optional(rate) : std::nullopt;
}

} // namespace ingot::cli
