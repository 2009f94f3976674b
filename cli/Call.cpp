#include "cli/Call.h"

#include "compiler/import/Import.h"
#include "compiler/output/Elements.h"

#include "llvm/ADT/StringExtras.h"

#include <random>

using namespace llvm;

namespace ingot::cli {
namespace {

/// The position of the item called `name`. `what` is its kind, as in "input".
template <typename Range>
Expected<size_t> findByName(const Range &range, StringRef name, StringRef what) {
  std::vector<StringRef> names;
  for (const auto &item : range)
    names.emplace_back(item.name);
  if (auto found = find(names, name); found != names.end())
    return found - names.begin();
  return make_error<UsageError>(
      "there is no " + what + " '" + name + "'; " +
      (names.empty() ? "the model has none" : "the model has '" + join(names, "', '") + "'"));
}

/// Splits NAME=FILE, where either part may hold another '='.
std::pair<StringRef, StringRef> splitAssignment(StringRef text,
                                                ArrayRef<ingot_tensor_info> inputs) {
  for (size_t end = text.rfind('='); end != StringRef::npos; end = text.rfind('=', end))
    for (const ingot_tensor_info &input : inputs)
      if (text.take_front(end) == input.name)
        return {input.name, text.drop_front(end + 1)};
  return text.split('=');
}

bool fits(const Array &array, const ingot_tensor_info &input) {
  return array.canHold(input.element) &&
         llvm::equal(array.shape, axesOf(input), [](int64_t extent, const auto &axis) {
           return axis.extent < 0 || axis.extent == extent;
         });
}

void inventValues(const Array &array, std::mt19937 &generator) {
  const fltSemantics *semantics = floatSemantics(array.element);
  int64_t size = elementFacts[partOf(array.element)].bytes;
  std::uniform_real_distribution<double> distribution(-1, 1);
  for (int64_t offset = 0; offset < std::ssize(array.bytes()); offset += size) {
    uint64_t bits = 1;
    if (semantics) {
      APFloat value(distribution(generator));
      bool inexact = false;
      value.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
      bits = value.bitcastToAPInt().getZExtValue();
    }
    std::memcpy(array.bytes().data() + offset, &bits, size);
  }
}

} // namespace

Expected<Call> Call::prepare(const ingot_model &model, const CallArguments &arguments,
                             ArrayRef<std::string> dimensions, MissingInputs missing) {
  Call call(model);
  if (Error error = call.chooseEntry(arguments.entry))
    return error;
  if (Error error = call.readInputs(arguments.inputs, missing))
    return error;
  if (Error error = call.settleDimensions(dimensions, missing))
    return error;
  if (Error error =
          createInstance(model, arguments.threads, arguments.weights).moveInto(call.ownedInstance))
    return error;
  if (missing == MissingInputs::Invent)
    if (Error error = call.inventStates())
      return error;
  if (Error error = call.restoreStates())
    return error;
  if (Error error = call.allocateTensors())
    return error;
  return call;
}

Error Call::chooseEntry(StringRef name) {
  if (!name.empty())
    return findByName(entriesOf(model), name, "entry").moveInto(index);
  if (model.entry_count > 1)
    return make_error<UsageError>(Twine("there are several entries; choose one, as in --entry ") +
                                  entry().name);
  return Error::success();
}

Error Call::readInputs(ArrayRef<std::string> assignments, MissingInputs missing) {
  inputs.resize(entry().input_count);
  states.resize(model.state_count);
  auto tensors = to_vector_of<ingot_tensor_info>(inputsOf(entry()));
  append_range(tensors, statesOf(model));
  for (const std::string &assignment : assignments) {
    auto [name, path] = splitAssignment(assignment, tensors);
    if (path.empty())
      return make_error<UsageError>("--input takes NAME=FILE.npy, not '" + assignment + "'");
    Expected<size_t> position = findByName(tensors, name, "input");
    if (!position)
      return position.takeError();
    Array &array =
        *position < inputs.size() ? inputs[*position] : states[*position - inputs.size()];
    if (array.memory)
      return make_error<UsageError>("input '" + name + "' is given twice");
    if (Error error = readNpy(path).moveInto(array))
      return error;
    const ingot_tensor_info &input = tensors[*position];
    if (!fits(array, input))
      return createStringError(path + " holds " + array.type() + ", but input '" + name + "' is " +
                               formatType(input));
  }
  for (auto [array, input] : zip_equal(inputs, inputsOf(entry())))
    if (!array.memory && missing == MissingInputs::Refuse)
      return make_error<UsageError>(Twine("input '") + input.name + "' (" + formatType(input) +
                                    ") needs a value: --input " + input.name + "=FILE.npy");
  return Error::success();
}

Error Call::settleDimensions(ArrayRef<std::string> assignments, MissingInputs missing) {
  Expected<ImportOptions> given = parseImportOptions({}, assignments);
  if (!given)
    return given.takeError();
  for (const ingot_dimension_info &dimension : dimensionsOf(entry()))
    extents.push_back(dimension.opt);
  std::vector<std::string> origins(extents.size());
  auto dimensions = to_vector_of<ingot_dimension_info>(dimensionsOf(entry()));
  for (const ingot_dimension_info &dimension : stateDimensionsOf(model)) {
    stateExtents.push_back(dimension.opt);
    if (missing == MissingInputs::Invent)
      dimensions.push_back(dimension);
  }

  for (const DimensionOption &option : given->dimensions) {
    Expected<size_t> position = findByName(dimensions, option.name, "dimension");
    if (!position)
      return position.takeError();
    if (option.min != option.max)
      return make_error<UsageError>("a call takes one extent for '" + option.name +
                                    "', not a range");
    for (auto [dimension, extent] : zip_equal(stateDimensionsOf(model), stateExtents))
      if (dimension.name == option.name)
        extent = option.min;
    if (*position >= extents.size())
      continue;
    extents[*position] = option.min;
    origins[*position] = "--dim";
  }
  for (auto [array, input] : zip_equal(inputs, inputsOf(entry()))) {
    for (auto [extent, axis] : zip(array.shape, axesOf(input))) {
      if (axis.dimension < 0)
        continue;
      std::string origin = formatv("input '{0}'", input.name);
      if (!origins[axis.dimension].empty() && extents[axis.dimension] != extent)
        return createStringError(formatv("dimension '{0}' is {1} in {2}, but {3} in {4}", axis.text,
                                         extents[axis.dimension], origins[axis.dimension], extent,
                                         origin));
      extents[axis.dimension] = extent;
      origins[axis.dimension] = origin;
    }
  }
  return Error::success();
}

Error Call::inventStates() {
  std::mt19937 generator; // NOLINT(bugprone-random-generator-seed): runs should be alike.
  for (auto [array, state] : zip_equal(states, statesOf(model))) {
    if (array.memory || all_of(axesOf(state), [](const auto &x) { return x.extent >= 0; }))
      continue;
    auto shape = map_to_vector(axesOf(state), [&](const ingot_axis_info &axis) {
      return axis.dimension < 0 ? std::max<int64_t>(axis.extent, 0) : stateExtents[axis.dimension];
    });
    if (Error error = Array::create(state.element, shape).moveInto(array))
      return error;
    inventValues(array, generator);
  }
  return Error::success();
}

Error Call::restoreStates() {
  for (auto [array, state] : zip_equal(states, statesOf(model)))
    if (array.memory)
      if (Error error = check(model.set_state(instance(), state.name, state.element, state.rank,
                                              array.shape.data(), array.bytes().data())))
        return error;
  return Error::success();
}

Error Call::allocateTensors() {
  std::vector<ingot_shape> shapes(entry().output_count);
  if (Error error = check(model.shapes(instance(), index, extents.data(), shapes.data(), nullptr)))
    return error;

  std::mt19937 generator; // NOLINT(bugprone-random-generator-seed): runs should be alike.
  for (auto [array, input] : zip_equal(inputs, inputsOf(entry()))) {
    if (!array.memory) {
      auto shape = map_to_vector(axesOf(input), [&](const ingot_axis_info &axis) {
        return axis.dimension < 0 ? axis.extent : extents[axis.dimension];
      });
      if (Error error = Array::create(input.element, shape).moveInto(array))
        return error;
      inventValues(array, generator);
    }
    inputPointers.push_back(array.bytes().data());
  }

  outputs.resize(shapes.size());
  instanceOutputs.resize(shapes.size());
  for (auto [array, tensor, shape, output] :
       zip_equal(outputs, instanceOutputs, shapes, outputsOf(entry()))) {
    if (output.owned_by_instance) {
      outputPointers.push_back(&tensor);
      continue;
    }
    if (Error error =
            Array::create(output.element, ArrayRef(shape.extents, shape.rank)).moveInto(array))
      return error;
    outputPointers.push_back(array.bytes().data());
  }
  return Error::success();
}

Error Call::check(ingot_status status) const {
  return status == INGOT_OK ? Error::success() : createStringError(Twine(model.error(instance())));
}

Error Call::run() {
  return check(
      model.run(instance(), index, extents.data(), inputPointers.data(), outputPointers.data()));
}

std::vector<StringRef> Call::resultNames() const {
  std::vector<StringRef> names;
  for (const auto &tensor : concat<const ingot_tensor_info>(outputsOf(entry()), statesOf(model)))
    names.emplace_back(tensor.name);
  return names;
}

Expected<std::vector<Array>> Call::computeResults() && {
  if (Error error = run())
    return error;
  for (auto [array, tensor, output] : zip_equal(outputs, instanceOutputs, outputsOf(entry()))) {
    if (!output.owned_by_instance)
      continue;
    if (Error error =
            Array::create(output.element, ArrayRef(tensor.shape, tensor.rank)).moveInto(array))
      return error;
    std::copy_n(static_cast<const char *>(tensor.data), array.bytes().size(), array.bytes().data());
  }
  for (const ingot_tensor_info &state : statesOf(model)) {
    ingot_shape shape;
    if (Error error = check(model.get_state(instance(), state.name, &shape, nullptr, 0)))
      return error;
    Array &array = outputs.emplace_back();
    if (Error error =
            Array::create(state.element, ArrayRef(shape.extents, shape.rank)).moveInto(array))
      return error;
    if (Error error = check(model.get_state(instance(), state.name, nullptr, array.bytes().data(),
                                            array.bytes().size())))
      return error;
  }
  return std::move(outputs);
}

} // namespace ingot::cli
