// `ingot run`
#include "cli/Call.h"
#include "cli/Compare.h"
#include "cli/Compile.h"
#include "cli/Signals.h"
#include "cli/Text.h"
#include "compiler/output/StagedFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace ingot::cli {
namespace {

/// A name from the model must not lead out of the folder, or hide its file.
std::string fileStem(StringRef output) {
  std::string stem;
  for (auto [bytes, isPrintable] : charactersOf(output))
    if (stem.size() < 200)
      stem += isPrintable && bytes != "/" ? bytes : "_";
  return stem.empty() || stem.front() == '.' ? "_" + stem : stem;
}

/// An output whose name suits a file gets that file, whatever the others become.
std::vector<std::string> chooseFileNames(ArrayRef<StringRef> outputs) {
  std::vector<std::string> files(outputs.size());
  StringSet<> taken;
  for (auto [output, file] : zip_equal(outputs, files))
    if (fileStem(output) == output && taken.insert(output).second)
      file = (output + ".npy").str();
  for (auto [output, file] : zip_equal(outputs, files)) {
    if (!file.empty())
      continue;
    std::string stem = fileStem(output);
    for (int number = 2; !taken.insert(stem).second; ++number)
      stem = formatv("{0}_{1}", fileStem(output), number);
    file = stem + ".npy";
  }
  return files;
}

/// Returns the files' paths.
Expected<std::vector<std::string>> writeOutputs(ArrayRef<StringRef> names, ArrayRef<Array> arrays,
                                                StringRef folder) {
  NewFolders removedIfEmpty(folder);
  if (std::error_code code = sys::fs::create_directories(folder))
    return createStringError("cannot create " + folder + ": " + code.message());
  std::vector<std::string> paths;
  std::vector<StagedFile> files;
  for (auto [name, array] : zip_equal(chooseFileNames(names), arrays)) {
    SmallString<128> path = folder;
    sys::path::append(path, name);
    Expected<StagedFile> file = StagedFile::create(path);
    if (!file)
      return file.takeError();
    if (Error error = file->write([&](raw_ostream &out) {
          writeNpy(array, out);
          return Error::success();
        }))
      return error;
    paths.emplace_back(path);
    files.push_back(std::move(*file));
  }
  if (Error error = StagedFile::commitAll(files))
    return error;
  return paths;
}

std::string describeError(const Array &rounded, const Array &exact) {
  // With a tolerance of 1, the allowance is the largest magnitude.
  Comparison comparison = compare(rounded, exact, 1.0);
  if (!comparison.difference.empty())
    return "differs from float32: " + printable(StringRef(comparison.difference).split('\n').first);
  if (comparison.allowanceUsed == 0)
    return "the same as in float32";
  return formatv("off from float32 by {0:e1} of its largest value", comparison.allowanceUsed);
}

/// Each result is compared with its counterpart in `exact`, unless that is empty.
Error runAndReport(Expected<Call> call, StringRef outputFolder, ArrayRef<Array> exact = {}) {
  if (!call)
    return call.takeError();
  if (Error error = call->run())
    return error;

  std::vector<StringRef> names = call->resultNames();
  Expected<std::vector<Array>> arrays = std::move(*call).takeResults();
  if (!arrays)
    return arrays.takeError();
  std::vector<std::string> paths(arrays->size());
  if (!outputFolder.empty())
    if (Error error = writeOutputs(names, *arrays, outputFolder).moveInto(paths))
      return error;

  std::vector<std::vector<std::string>> rows;
  for (auto [name, array, path] : zip_equal(names, *arrays, paths))
    rows.push_back({name.str(), array.type(), path});
  for (auto [row, array, wanted] : zip(rows, *arrays, exact))
    row.insert(row.end() - 1, describeError(array, wanted));
  printTable(exact.empty() ? "lll" : "llll", rows);
  return Error::success();
}

Expected<std::vector<Array>> runInFloat32(const Entries &model, const RunArguments &arguments) {
  CodeArguments code = arguments.code;
  code.precision.clear();
  Expected<TemporaryLibrary> library = TemporaryLibrary::compile(model, arguments.model, code);
  if (!library)
    return library.takeError();
  Expected<Call> call = Call::prepare(library->model, library->withWeights(arguments.call), {},
                                      Call::MissingInputs::Refuse);
  if (!call)
    return call.takeError();
  if (Error error = call->run())
    return error;
  return std::move(*call).takeResults();
}

Error runModel(const RunArguments &arguments) {
  if (arguments.call.weights.isGiven())
    return make_error<UsageError>(
        "--weights-file and --verify-weights apply to a compiled library, not to a model");
  Expected<Entries> model = openModels(arguments.model.paths);
  if (!model)
    return model.takeError();
  Expected<TemporaryLibrary> library =
      TemporaryLibrary::compile(*model, arguments.model, arguments.code);
  if (!library)
    return library.takeError();
  std::vector<Array> exact;
  if (!arguments.code.precision.empty() && arguments.code.precision != "f32")
    if (Error error = runInFloat32(*model, arguments).moveInto(exact))
      return error;
  return runAndReport(Call::prepare(library->model, library->withWeights(arguments.call), {},
                                    Call::MissingInputs::Refuse),
                      arguments.outputFolder, exact);
}

Error runLibrary(const RunArguments &arguments) {
  if (arguments.model.changesModel() || arguments.code.isGiven())
    return make_error<UsageError>(importFlags +
                                  ", --target, --gpu-arch, --precision, --cpu and --no-winograd "
                                  "apply to a model, not to a compiled library");
  Expected<const ingot_model &> model = loadLibrary(arguments.model.paths.front());
  if (!model)
    return model.takeError();
  return runAndReport(Call::prepare(*model, arguments.call, arguments.model.dimensions,
                                    Call::MissingInputs::Refuse),
                      arguments.outputFolder);
}

} // namespace

Error runCommand(const RunArguments &arguments) {
  return isCompiled(arguments.model) ? runLibrary(arguments) : runModel(arguments);
}

} // namespace ingot::cli
