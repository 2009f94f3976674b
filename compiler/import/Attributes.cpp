#include "compiler/import/Attributes.h"

using namespace mlir;

namespace ingot {

void requireLength(StringRef name, size_t found, size_t needed) {
  if (found != needed)
    throw ModelError("attribute '{0}' has {1} values, but needs {2}", name, found, needed);
}

int64_t atLeast(int64_t least, StringRef name, int64_t value) {
  if (value < least || value > maxDimension)
    throw ModelError("attribute '{0}' is {1}, but must be from {2} to {3}", name, value, least,
                     maxDimension);
  return value;
}

SmallVector<int64_t> eachAtLeast(int64_t least, StringRef name, ArrayRef<int64_t> values,
                                 size_t count) {
  requireLength(name, values.size(), count);
  for (int64_t value : values)
    if (value < least || value > maxDimension)
      throw ModelError("attribute '{0}' holds {1}, but needs values from {2} to {3}", name, value,
                       least, maxDimension);
  return llvm::to_vector(values);
}

} // namespace ingot
