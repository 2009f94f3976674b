// libFuzzer's entry points. The first argument is `--onnx`, `--paddle`, `--mxnet` or `--numpy`.
//
// `ingot-fuzz --onnx --mutate FOLDER COUNT SEED...` only writes mutants of the seeds. No coverage
// guides that, so they are the same for any code and on any machine.
#include "test/fuzz/Mutate.h"
#include "test/fuzz/Readers.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace ingot::fuzz;
using llvm::StringRef;

namespace {

struct Target {
  StringRef flag;
  void (*read)(StringRef input);
  std::optional<Schema> schema;
};

constexpr Target targets[] = {{"--onnx", readOnnx, Schema::Onnx},
                              {"--paddle", readPaddle, Schema::Paddle},
                              {"--mxnet", readMxnet, std::nullopt},
                              {"--numpy", readNumpy, std::nullopt}};
const Target *target = nullptr;

std::string mutate(StringRef input, StringRef donor, Chance &chance) {
  auto [model, weights] = input.split(weightsMark);
  donor = donor.split(weightsMark).first;
  if (!weights.empty() && chance.oneIn(10))
    return (model + weightsMark + chance.bytes(weights.str())).str();
  std::optional<std::string> changed;
  if (model.starts_with("{"))
    changed = mutateJson(model, donor, chance);
  else if (target->schema)
    changed = mutateProtobuf(*target->schema, model, donor, chance);
  else if (chance.oneIn(2))
    changed = chance.text(model.str());
  if (!changed || chance.oneIn(40))
    changed = chance.bytes(model.str());
  return *changed + input.drop_front(model.size()).str();
}

void writeMutants(StringRef folder, int count, llvm::ArrayRef<char *> seeds) {
  Chance chance(1);
  auto someSeed = [&] {
    return llvm::cantFail(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(chance.pick(seeds))))
        ->getBuffer()
        .str();
  };
  for (int number = 0; number < count; ++number) {
    std::string mutant = someSeed();
    for (size_t changes = 1 + chance.below(3); changes > 0; --changes)
      mutant = mutate(mutant, someSeed(), chance);
    writeFile(llvm::formatv("{0}/{1}", folder, number), mutant);
  }
}

StringRef textOf(const uint8_t *data, size_t size) {
  return {reinterpret_cast<const char *>(data), size};
}

size_t store(StringRef mutant, uint8_t *out, size_t capacity) {
  return llvm::copy(mutant.take_front(capacity), out) - out;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" {

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

// MLIR's libraries are built without the sanitizer, and so never unpoison what the headers poison.
const char *__asan_default_options() {
  return "allow_user_poisoning=0:handle_abort=1:malloc_context_size=2:quarantine_size_mb=32";
}
const char *__ubsan_default_options() { return "print_stacktrace=1"; }

int LLVMFuzzerInitialize(const int *count, char ***values) {
  llvm::ArrayRef<char *> arguments(*values, *count);
  target = llvm::find_if(targets, [&](const Target &x) { return is_contained(arguments, x.flag); });
  if (target == std::end(targets))
    llvm::reportFatalUsageError("name a target: --onnx, --paddle, --mxnet or --numpy");
  if (arguments.size() > 5 && StringRef(arguments[2]) == "--mutate") {
    writeMutants(arguments[3], std::stoi(arguments[4]), arguments.drop_front(5));
    std::exit(0);
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  target->read(textOf(data, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  Chance chance(seed);
  if (chance.oneIn(target->read == readNumpy ? 2 : 30))
    return LLVMFuzzerMutate(data, size, capacity);
  return store(mutate(textOf(data, size), textOf(data, size), chance), data, capacity);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donorSize, uint8_t *out, size_t capacity, unsigned seed) {
  Chance chance(seed);
  return store(mutate(textOf(data, size), textOf(donor, donorSize), chance), out, capacity);
}
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
