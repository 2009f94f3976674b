// `ingot run`
#include "cli/Call.h"
#include "cli/Compare.h"
#include "cli/Compile.h"
#include "cli/OutputFolder.h"
#include "cli/Text.h"

using namespace llvm;

namespace ingot::cli {
namespace {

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
  std::vector<StringRef> names = call->resultNames();
  Expected<std::vector<Array>> arrays = std::move(*call).computeResults();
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
  Expected<Call> call = library->prepare(arguments.call);
  if (!call)
    return call.takeError();
  return std::move(*call).computeResults();
}

Error runModel(const RunArguments &arguments) {
  if (arguments.call.weights.isGiven())
    return make_error<UsageError>(weightsNeedLibrary);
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
  return runAndReport(library->prepare(arguments.call), arguments.outputFolder, exact);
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
