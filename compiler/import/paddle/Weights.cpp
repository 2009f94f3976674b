#include "compiler/import/paddle/Weights.h"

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

/// Records have no names, so their types are all that shows whose they are.
StoredTensor takeRecord(StringRef &rest, const Variable &declared, MLIRContext &context) {
  if (takeNumber<uint32_t>(rest) != 0)
    throw ModelError("this is not a saved Paddle tensor");
  if (takeNumber<uint64_t>(rest) != 0 || takeNumber<uint32_t>(rest) != 0)
    throw ModelError("only plain tensors are supported, not ragged (LoD) ones");
  auto descriptionLength = takeNumber<uint32_t>(rest);
  Variable stored = parseTensorDescription(take(rest, descriptionLength));
  if (stored.element != declared.element || stored.dims != declared.dims)
    throw ModelError("the file holds {0}, but the program declares {1}", describe(stored),
                     describe(declared));
  Type element = elementNamed(stored.element, &context);
  uint64_t length = bytesPerElement(element);
  for (int64_t extent : stored.dims) {
    if (extent < 0 || extent > maxDimension)
      throw ModelError("it has the extent {0}", extent);
    length = llvm::SaturatingMultiply<uint64_t>(length, extent);
  }
  StringRef bytes = take(rest, length);
  return {RankedTensorType::get(stored.dims, element), {}, bytes};
}

std::string beside(StringRef file, const Twine &name) {
  SmallString<256> sibling = path::parent_path(file);
  path::append(sibling, name);
  return sibling.str().str();
}

} // namespace

Type elementNamed(StringRef name, MLIRContext *context) {
  Builder b(context);
  for (Type type : std::initializer_list<Type>{
           b.getI1Type(), b.getI8Type(), b.getIntegerType(8, /*isSigned=*/false), b.getI16Type(),
           b.getI32Type(), b.getI64Type(), b.getF16Type(), b.getBF16Type(), b.getF32Type(),
           b.getF64Type()})
    if (elementName(type) == name)
      return type;
  throw ModelError("the type {0} is not supported", name);
}

StoredTensor Weights::find(const std::string &parameter) {
  if (tensors.contains(parameter))
    return tensors[parameter];
  std::string usual = beside(programFile, path::stem(programFile) + ".pdiparams");
  for (const std::string &combined :
       {usual, beside(programFile, "__params__"), beside(programFile, "params")})
    if (fs::is_regular_file(combined)) {
      read(combined, program.parameters);
      return tensors[parameter];
    }
  // A program must not be able to name a file outside its folder.
  std::string own = beside(programFile, parameter);
  if (StringRef(parameter).contains('/') || !fs::is_regular_file(own))
    throw ModelError("the weights are missing: there is no {0}, nor a file for parameter '{1}'",
                     usual, parameter);
  read(own, parameter);
  return tensors[parameter];
}

void Weights::read(StringRef file, ArrayRef<std::string> parameters) {
  auto mapped =
      llvm::MemoryBuffer::getFile(file, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  SmallString<256> realPath;
  if (std::error_code error = mapped ? fs::real_path(file, realPath) : mapped.getError())
    throw ModelError("cannot read {0}: {1}", file, error.message());
  StringRef whole = files.emplace_back(std::move(*mapped))->getBuffer();
  if (whole.starts_with("version https://git-lfs"))
    throw ModelError("{0} is a Git LFS pointer; `git lfs pull` fetches the weights", file);
  StringRef rest = whole;
  for (const std::string &name : parameters) {
    try {
      StoredTensor tensor = takeRecord(rest, program.variables.at(name), context);
      tensor.place = BytesAttr::get(&context, realPath.str(), tensor.bytes.begin() - whole.begin(),
                                    std::ssize(tensor.bytes));
      tensors[name] = tensor;
    } catch (const ShapeError &error) {
      throw ModelError("parameter '{0}' in {1}: {2}", name, file, error.what());
    }
  }
  if (!rest.empty())
    throw ModelError("{0} has {1} more bytes than the program's parameters take", file,
                     rest.size());
}

} // namespace ingot::paddle
