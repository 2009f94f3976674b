#include "cli/Library.h"

#include "compiler/import/Import.h"
#include "compiler/output/Descriptor.h"
#include "compiler/output/Elements.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>

using namespace llvm;

namespace ingot::cli {
namespace {

/// Reads the name without loading the file, so that no foreign library's code runs.
Expected<std::string> readLibraryName(StringRef path) {
  file_magic magic;
  if (std::error_code code = identify_magic(path, magic))
    return errorCodeToError(code);
  if (magic != file_magic::elf_shared_object)
    return createStringError("not a shared library; make one with `ingot compile MODEL -o X.so`");
  auto binary = object::ObjectFile::createObjectFile(path);
  if (!binary)
    return createStringError("truncated or damaged: " + toString(binary.takeError()));
  const object::ObjectFile &file = *binary->getBinary();
  if (file.getArch() != Triple(sys::getProcessTriple()).getArch())
    return createStringError("compiled for " + Triple::getArchTypeName(file.getArch()) +
                             ", which this machine cannot load");

  for (const object::SectionRef &section : file.sections()) {
    if (expectedToOptional(section.getName()) != nameSection)
      continue;
    StringRef name = expectedToOptional(section.getContents()).value_or("").rtrim('\0');
    if (name.contains('\0'))
      return createStringError("holds several models; give each its own library");
    return name.str();
  }
  return createStringError("not a library that Ingot compiled");
}

Expected<const ingot_model &> load(StringRef path) {
  Expected<std::string> name = readLibraryName(path);
  if (!name)
    return name.takeError();
  // Without a slash, dlopen would search the system's folders.
  void *library = dlopen(((path.contains('/') ? "" : "./") + path).str().c_str(), RTLD_NOW);
  void *describe = library ? dlsym(library, (*name + "_model").c_str()) : nullptr;
  if (!describe)
    return createStringError(Twine(dlerror()));

  const ingot_model &model = *reinterpret_cast<const ingot_model *(*)()>(describe)();
  for (const ingot_entry_info &entry : entriesOf(model))
    for (const auto &tensor : concat<const ingot_tensor_info>(inputsOf(entry), outputsOf(entry)))
      if (tensor.element >= std::ssize(elementFacts))
        return createStringError(Twine("'") + tensor.name + "' has a type that needs " +
                                 model.compiler);
  return model;
}

} // namespace

bool isCompiled(const ModelArguments &arguments) {
  StringRef path = arguments.paths.front();
  file_magic magic;
  return arguments.paths.size() == 1 && sys::fs::is_regular_file(path) &&
         !identify_magic(path, magic) &&
         (magic == file_magic::elf_shared_object || magic == file_magic::elf_relocatable ||
          magic == file_magic::archive);
}

Expected<const ingot_model &> loadLibrary(StringRef path) {
  Expected<const ingot_model &> model = load(path);
  if (!model)
    return createStringError(path + ": " + toString(model.takeError()));
  return model;
}

Expected<Instance> createInstance(const ingot_model &model, int64_t threads,
                                  const WeightsArguments &weights) {
  if (weights.isGiven() && !hasExternalWeights(model))
    return make_error<UsageError>("--weights-file and --verify-weights are for a library compiled "
                                  "with --weights external; this one holds its weights");
  ingot_options options = {.size = sizeof options,
                           .threads = threads,
                           .weights_path = weights.file.empty() ? nullptr : weights.file.c_str(),
                           .verify_weights = weights.verify};
  ingot_instance *created = nullptr;
  if (model.create(&options, &created) != INGOT_OK)
    return createStringError(Twine(model.error(nullptr)));
  return Instance(created, model.destroy);
}

std::string formatType(const ingot_tensor_info &tensor) {
  auto texts = map_range(axesOf(tensor), [](const auto &axis) { return StringRef(axis.text); });
  return formatv("{0}[{1}]", elementFacts[tensor.element].name, join(texts, ", "));
}

constexpr int64_t firstVersionWithGpu = 3;

StringRef chosenCpuOf(const ingot_model &model) {
  const char *name = model.version < firstVersionWithGpu ? model.cpu : model.chosen_cpu();
  return name ? name : "";
}

std::optional<StringRef> gpuOf(const ingot_model &model) {
  if (model.version < firstVersionWithGpu || *model.gpu == '\0')
    return std::nullopt;
  return model.gpu;
}

std::vector<const ingot_step_info *> hostStepsOf(const ingot_model &model) {
  std::vector<const ingot_step_info *> steps;
  if (gpuOf(model))
    copy_if(ArrayRef(model.steps, model.step_count), std::back_inserter(steps),
            [](const ingot_step_info *step) { return step->host_copy_bytes >= 0; });
  return steps;
}

} // namespace ingot::cli
