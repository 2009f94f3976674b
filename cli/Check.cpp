// `ingot check`
#include "cli/Call.h"
#include "cli/Compare.h"
#include "cli/Compile.h"
#include "cli/Npz.h"
#include "cli/Text.h"
#include "compiler/LineBreak.h"
#include "compiler/import/Options.h"
#include "compiler/import/Settables.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace llvm;

namespace ingot::cli {
namespace {

constexpr size_t namesShown = 10;

/// The values called `names`, in the order in which they are computed.
Expected<std::vector<ValueReport>> findValues(const Model &model, const CheckArguments &arguments,
                                              ArrayRef<StringRef> names) {
  Expected<std::vector<ValueReport>> values = model.values();
  if (!values)
    return values;
  StringSet<> unfound(from_range, names);
  std::vector<ValueReport> found;
  for (const ValueReport &value : *values)
    if (unfound.erase(value.name))
      found.push_back(value);
  if (unfound.empty())
    return found;

  std::string message = formatv("{0} names {1} that {2} does not have", arguments.expected,
                                formatCount(unfound.size(), "value"), model.path());
  auto unknown = filter_to_vector(names, [&](StringRef name) { return unfound.contains(name); });
  for (StringRef name : ArrayRef(unknown).take_front(namesShown))
    message +=
        formatv("{0}  '{1}'; the nearest are {2}", lineBreak(), name, nearestNames(name, *values));
  if (unknown.size() > namesShown)
    message += formatv("{0}  and {1} more", lineBreak(), unknown.size() - namesShown);
  return createStringError(message);
}

Expected<std::vector<StringRef>> chooseNames(const CheckArguments &arguments, const Npz &expected) {
  std::vector<StringRef> names = expected.names();
  if (names.empty())
    return createStringError(arguments.expected + " holds no arrays");
  const std::vector<std::string> &fetches = arguments.model.fetches;
  for (const std::string &fetch : fetches)
    if (!is_contained(names, fetch))
      return make_error<UsageError>("--fetch names '" + fetch + "', which is not in " +
                                    arguments.expected);
  if (!fetches.empty())
    names.assign(fetches.begin(), fetches.end());
  return names;
}

/// Leaves out the model's inputs that the compared values do not depend on.
Error dropUnusedInputs(const Model &model, const ingot_model &library, CallArguments &call) {
  const ingot_entry_info &entry = *library.entries[0];
  Expected<std::vector<ValueReport>> values = model.values();
  if (!values)
    return values.takeError();
  std::erase_if(call.inputs, [&](StringRef assignment) {
    auto gives = [&](const auto &input) {
      return assignment.starts_with(std::string(input.name) + "=");
    };
    return none_of(inputsOf(entry), gives) && none_of(statesOf(library), gives) &&
           any_of(*values, [&](const ValueReport &x) { return x.op.empty() && gives(x); });
  });
  return Error::success();
}

/// Fetches replace the outputs, among which `--state` looks for its own.
Error fetchStateOutputs(const Model &model, ModelArguments &arguments) {
  Expected<std::vector<ValueReport>> values = model.values();
  if (!values)
    return values.takeError();
  for (StringRef state : arguments.states)
    for (const ValueReport &value : *values)
      if (matchesPattern(state.split('=').second, value.name) &&
          !is_contained(arguments.fetches, value.name))
        arguments.fetches.push_back(value.name);
  return Error::success();
}

Expected<std::vector<Array>> compute(const Entries &entries, const CheckArguments &arguments,
                                     ArrayRef<ValueReport> values) {
  const Model &model = *entries.list().front().model;
  ModelArguments fetching = arguments.model;
  fetching.fetches.clear();
  for (const ValueReport &value : values)
    fetching.fetches.push_back(value.name);
  if (Error error = fetchStateOutputs(model, fetching))
    return error;
  Expected<TemporaryLibrary> library = TemporaryLibrary::compile(entries, fetching, arguments.code);
  if (!library)
    return library.takeError();
  CallArguments given = arguments.call;
  if (Error error = dropUnusedInputs(model, library->model, given))
    return error;
  Expected<Call> call = library->prepare(given);
  if (!call)
    return call.takeError();
  std::vector<StringRef> names = call->resultNames();
  Expected<std::vector<Array>> results = std::move(*call).computeResults();
  if (!results)
    return results;
  std::vector<Array> arrays;
  for (const ValueReport &value : values) {
    auto found = find(names, value.name);
    if (found == names.end())
      return make_error<UsageError>("--state keeps '" + value.name +
                                    "' in the instance; compare the others with --fetch, or leave "
                                    "out --state and give its input with --input");
    arrays.push_back(std::move((*results)[found - names.begin()]));
  }
  return arrays;
}

std::string describe(const ValueReport &value) {
  if (value.op.empty())
    return "'" + value.name + "'";
  if (value.node.empty())
    return formatv("'{0}', from an unnamed node ({1}),", value.name, value.op);
  return formatv("'{0}', from node '{1}' ({2}),", value.name, value.node, value.op);
}

Error report(ArrayRef<ValueReport> values, ArrayRef<Comparison> comparisons) {
  auto differs = [](const Comparison &comparison) { return !comparison.difference.empty(); };
  size_t first = find_if(comparisons, differs) - comparisons.begin();
  std::string total = formatCount(std::ssize(values), "value");
  if (first == values.size()) {
    const Comparison *closest =
        std::ranges::max_element(comparisons, {}, &Comparison::allowanceUsed);
    outs() << "No difference in " << total;
    if (closest->allowanceUsed > 0)
      outs() << formatv("; '{0}' comes nearest, at {1:p1} of the allowed error",
                        printable(values[closest - comparisons.begin()].name),
                        closest->allowanceUsed);
    outs() << '\n';
    return Error::success();
  }

  std::string message = describe(values[first]) + " is the first value that differs";
  for (StringRef line : split(comparisons[first].difference, '\n'))
    message += lineBreak() + "  " + line.str();
  message += formatv("{0}Of {1}, {2} matched before it and {3} differed after it", lineBreak(),
                     total, first, count_if(comparisons, differs) - 1);
  return createStringError(message);
}

} // namespace

Error checkCommand(const CheckArguments &arguments) {
  if (isCompiled(arguments.model))
    return make_error<UsageError>("check takes a model: a compiled library has no inner values");
  if (arguments.model.paths.size() > 1)
    return make_error<UsageError>("check takes one model; check each entry's on its own");
  Expected<Npz> expected = Npz::open(arguments.expected);
  if (!expected)
    return expected.takeError();
  Expected<std::vector<StringRef>> names = chooseNames(arguments, *expected);
  if (!names)
    return names.takeError();
  Expected<Entries> model = openModels(arguments.model.paths);
  if (!model)
    return model.takeError();
  Expected<std::vector<ValueReport>> values =
      findValues(*model->list().front().model, arguments, *names);
  if (!values)
    return values.takeError();
  Expected<std::vector<Array>> arrays = compute(*model, arguments, *values);
  if (!arrays)
    return arrays.takeError();

  std::vector<Comparison> comparisons;
  for (auto [value, actual] : zip_equal(*values, *arrays)) {
    Expected<Array> wanted = expected->read(value.name);
    if (!wanted)
      return wanted.takeError();
    comparisons.push_back(compare(actual, *wanted, arguments.tolerance));
  }
  return report(*values, comparisons);
}

} // namespace ingot::cli
