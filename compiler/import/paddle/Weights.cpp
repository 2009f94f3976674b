#include "compiler/import/paddle/Weights.h"

#include "compiler/import/FileKinds.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/paddle/Checkpoint.h"
#include "compiler/import/paddle/Complex.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

StringRef take(StringRef &rest, uint64_t count) {
  if (count > rest.size())
    throw ModelError("the file is truncated");
  return std::exchange(rest, rest.drop_front(count)).take_front(count);
}

template <typename Number>
Number takeNumber(StringRef &rest) {
  return llvm::support::endian::read<Number, llvm::endianness::little>(
      take(rest, sizeof(Number)).begin());
}

std::string describe(const Variable &variable) {
  return variable.element + " " + toString(Shape(variable.dims.begin(), variable.dims.end()));
}

RankedTensorType typeOf(const Variable &variable, MLIRContext &context) {
  Integers dims = variable.dims;
  for (int64_t extent : dims)
    if (extent < 0 || extent > maxDimension)
      throw ModelError("it has the extent {0}", extent);
  Type part = partOfComplex(variable.element, &context);
  if (part)
    dims.push_back(2);
  auto type = RankedTensorType::get(dims, part ? part : elementNamed(variable.element, &context));
  checkTensorSize(type);
  return type;
}

StoredTensor takeElements(StringRef &rest, const Variable &stored, const Variable &declared,
                          MLIRContext &context) {
  if (stored.element != declared.element || stored.dims != declared.dims)
    throw ModelError("the file holds {0}, but the program declares {1}", describe(stored),
                     describe(declared));
  RankedTensorType type = typeOf(stored, context);
  return {type, {}, take(rest, type.getNumElements() * bytesPerElement(type.getElementType()))};
}

/// Records have no names, so their types are all that shows whose they are.
StoredTensor takeRecord(StringRef &rest, const Variable &declared, MLIRContext &context) {
  if (takeNumber<uint32_t>(rest) != 0)
    throw ModelError("this is not a saved Paddle tensor");
  if (takeNumber<uint64_t>(rest) != 0 || takeNumber<uint32_t>(rest) != 0)
    throw ModelError("only plain tensors are supported, not ragged (LoD) ones");
  auto descriptionLength = takeNumber<uint32_t>(rest);
  Variable stored = parseTensorDescription(take(rest, descriptionLength));
  return takeElements(rest, stored, declared, context);
}

std::string beside(StringRef file, const Twine &name) {
  SmallString<256> sibling = path::parent_path(file);
  path::append(sibling, name);
  return sibling.str().str();
}

} // namespace

Type elementNamed(StringRef name, MLIRContext *context) {
  if (Type type = elementCalled(name, context))
    return type;
  throw ModelError("the type {0} is not supported", name);
}

StoredTensor Weights::find(const std::string &parameter, bool mayBeMissing) {
  if (tensors.contains(parameter))
    return tensors[parameter];
  if (usual.empty()) {
    usual = findInAnyCase(beside(programFile, path::stem(programFile) + ".pdiparams"));
    checkpoint = findInAnyCase(beside(programFile, path::stem(programFile) + ".pdparams"));
  }
  // A program without an extension may still have a dot in its name.
  for (const std::string &combined :
       {(programFile + ".pdiparams").str(), usual, checkpoint, beside(programFile, "__params__"),
        beside(programFile, "params")}) {
    if (!fs::is_regular_file(combined))
      continue;
    if (combined == checkpoint)
      readCheckpoint(combined);
    else
      read(combined, program.parameters);
    if (!tensors.contains(parameter))
      throw ModelError("{0} has no array named '{1}'", combined, parameter);
    return tensors[parameter];
  }
  // A program must not be able to name a file outside its folder.
  std::string own = beside(programFile, parameter);
  if (!StringRef(parameter).contains('/') && fs::is_regular_file(own)) {
    read(own, parameter);
    return tensors[parameter];
  }
  if (!mayBeMissing)
    throw ModelError("the weights are missing: there is no {0}, nor a file for parameter '{1}'",
                     usual, parameter);
  return declared(parameter);
}

StoredTensor Weights::declared(const std::string &parameter) {
  return {.type = typeOf(program.variables.at(parameter), context), .isMissing = true};
}

StringRef Weights::open(StringRef file) {
  StringRef whole = files.emplace_back(mapFile(file))->getBuffer();
  bool startsRight = whole.starts_with(file == checkpoint ? '\x80' : '\0');
  if (std::optional<StringRef> kind = describeNearMiss(whole); kind && !startsRight)
    throw ModelError("{0} is {1}", file, *kind);
  return whole;
}

BytesAttr Weights::placeOf(StringRef bytes) {
  const llvm::MemoryBuffer &file = *files.back();
  if (std::less()(bytes.begin(), file.getBufferStart()) ||
      std::less()(file.getBufferEnd(), bytes.end()))
    return {};
  return placeIn(file, bytes, &context);
}

void Weights::read(StringRef file, ArrayRef<std::string> parameters) {
  StringRef rest = open(file);
  for (const std::string &name : parameters) {
    try {
      StoredTensor &tensor = tensors[name] = takeRecord(rest, program.variables.at(name), context);
      tensor.place = placeOf(tensor.bytes);
    } catch (const ShapeError &error) {
      throw ModelError("parameter '{0}' in {1}: {2}", name, file, error.what());
    }
  }
  if (!rest.empty())
    throw ModelError("{0} has {1} more bytes than the program's parameters take", file,
                     rest.size());
}

void Weights::readCheckpoint(StringRef file) {
  StringRef content = open(file);
  std::string place = file.str();
  try {
    llvm::StringMap<SavedArray> arrays = parseCheckpoint(content, decoded);
    for (const std::string &name : program.parameters) {
      auto found = arrays.find(name);
      if (found == arrays.end())
        continue;
      place = llvm::formatv("parameter '{0}' in {1}", name, file);
      auto [type, bytes] = found->second;
      StoredTensor &tensor = tensors[name] =
          takeElements(bytes, type, program.variables.at(name), context);
      tensor.place = placeOf(tensor.bytes);
    }
  } catch (const ShapeError &error) {
    throw ModelError("{0}: {1}", place, error.what());
  }
}

} // namespace ingot::paddle
