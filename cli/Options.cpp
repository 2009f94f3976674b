#include "cli/Options.h"

#include "cli/Npy.h"
#include "compiler/output/Elements.h"
#include "compiler/output/Targets.h"

#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace ingot::cli {
namespace {

Expected<Precision> readPrecision(StringRef word, bool isForGpu) {
  if (word.empty() || word == "f32")
    return Precision::Model;
  if (word == "bf16")
    return Precision::BF16;
  if (!isForGpu)
    return make_error<UsageError>("--precision takes f32 or bf16 for a CPU, not '" + word + "'");
  if (word == "f16")
    return Precision::F16;
  if (word == "tf32")
    return Precision::TF32;
  return make_error<UsageError>("--precision takes f32, tf32, f16 or bf16, not '" + word + "'");
}

Expected<std::optional<cuda::Target>> readGpu(const CodeArguments &code) {
  if (code.target.empty() || code.target == "cpu") {
    if (!code.gpuArchitecture.empty())
      return make_error<UsageError>("--gpu-arch needs --target cuda");
    return std::nullopt;
  }
  if (code.target != "cuda")
    return make_error<UsageError>("--target takes cpu or cuda, not '" + code.target + "'");
  StringRef name = code.gpuArchitecture.empty() ? "sm_80" : StringRef(code.gpuArchitecture);
  if (std::optional<cuda::Target> target = cuda::Target::named(name))
    return target;
  StringRef digits = name;
  int number = 0;
  bool isOld = digits.consume_front("sm_") && !digits.consumeInteger(10, number) && number < 80;
  return make_error<UsageError>(isOld
                                    ? name + " is too old: Ingot needs sm_80 (Ampere) or later"
                                    : "--gpu-arch takes " + cuda::Target::knownNames() + ", not '" +
                                          name + "'; a later GPU runs the code of any earlier one");
}

/// Splits NAME=FILE, where either part may hold another '='.
std::pair<StringRef, StringRef> splitConstant(StringRef text) {
  std::pair<StringRef, StringRef> parts = text.split('=');
  for (size_t end = text.rfind('='); end != StringRef::npos; end = text.rfind('=', end))
    if (sys::fs::exists(text.drop_front(end + 1)))
      parts = {text.take_front(end), text.drop_front(end + 1)};
  return parts;
}

Expected<ConstantOption> readConstant(StringRef text) {
  auto [name, path] = splitConstant(text);
  if (name.empty() || path.empty())
    return make_error<UsageError>("--const takes NAME=FILE.npy, not '" + text + "'");
  Expected<Array> array = readNpy(path);
  if (!array)
    return array.takeError();
  return ConstantOption{name.str(), elementFacts[array->element].name.str(), array->shape,
                        std::string(array->bytes().begin(), array->bytes().end())};
}

Expected<ImportOptions> readImportOptions(const ModelArguments &model, StringRef triple,
                                          CustomOperators &custom) {
  Expected<ImportOptions> options = parseImportOptions(model.shapes, model.dimensions);
  if (!options)
    return options;
  for (const std::string &text : model.constants) {
    Expected<ConstantOption> constant = readConstant(text);
    if (!constant)
      return constant.takeError();
    options->constants.push_back(std::move(*constant));
  }
  for (const std::string &fetch : model.fetches) {
    if (is_contained(options->fetches, fetch))
      return make_error<UsageError>("--fetch is given twice for '" + fetch + "'");
    options->fetches.push_back(fetch);
  }
  for (const std::string &feed : model.feeds) {
    if (options->isFed(feed))
      return make_error<UsageError>("--feed is given twice for '" + feed + "'");
    options->feeds.push_back({feed});
  }
  for (StringRef text : model.states) {
    auto [input, output] = text.split('=');
    if (input.empty() || output.empty())
      return make_error<UsageError>("--state takes IN=OUT, such as 'past.*=present.*', not '" +
                                    text + "'");
    options->states.push_back({input.str(), output.str()});
  }
  options->settables = model.settables;
  if (model.customOperators.empty())
    return options;
  if (Error error = loadCustomOperators(model.customOperators, triple).moveInto(custom))
    return error;
  options->customOperators = &custom;
  return options;
}

} // namespace

Error blameCommandLine(Error error) { return make_error<UsageError>(toString(std::move(error))); }

Expected<CompileOptions> readOptions(const ModelArguments &model, const CodeArguments &code,
                                     CustomOperators &custom) {
  CompileOptions options;
  options.preparation.winograd = !code.noWinograd;
  if (Error error = readGpu(code).moveInto(options.preparation.gpu))
    return error;
  // A GPU's host does little, and is seldom the machine that compiles.
  bool isForGpu = options.preparation.gpu.has_value();
  StringRef cpus = isForGpu && code.cpu.empty() ? "generic" : StringRef(code.cpu);
  std::vector<cpu::Target> &processors = options.processors;
  if (Error error = resolveTargets(code.triple, cpus).moveInto(processors))
    return blameCommandLine(std::move(error));
  if (isForGpu)
    processors.erase(processors.begin(), processors.end() - 1);
  // The one copy of the weights is packed in a form that every version has instructions for.
  options.preparation.target = processors.back();
  if (Error error = readPrecision(code.precision, isForGpu).moveInto(options.preparation.precision))
    return error;
  if (Error error =
          readImportOptions(model, processors.front().triple, custom).moveInto(options.import))
    return error;
  for (const std::string &text : model.constants)
    options.otherSources.push_back(splitConstant(text).second.str());
  return options;
}

} // namespace ingot::cli
