#include "lowering/CustomNodes.h"

#include "lowering/RunFunction.h"
#include "lowering/Signature.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot {
namespace {

void addInteger(CustomAttributeInfo &attribute, int64_t value) {
  attribute.integers.push_back(value);
  attribute.floats.push_back(static_cast<double>(value));
}

/// Reads what Python prints for a number, a flag, or a tuple or list of them.
bool addNumbersIn(CustomAttributeInfo &attribute, StringRef text) {
  text = text.trim();
  if ((text.starts_with("(") && text.ends_with(")")) ||
      (text.starts_with("[") && text.ends_with("]")))
    text = text.drop_front().drop_back().rtrim(", ");
  for (StringRef part : llvm::split(text, ',')) {
    part = part.trim();
    int64_t whole = 0;
    double real = 0;
    if (part == "True" || part == "False")
      addInteger(attribute, part == "True");
    else if (!part.getAsInteger(10, whole))
      addInteger(attribute, whole);
    else if (!part.empty() && llvm::to_float(part, real))
      attribute.floats.push_back(real);
    else
      return false;
  }
  return true;
}

CustomTensorInfo describeElements(DenseIntOrFPElementsAttr value) {
  CustomTensorInfo tensor{describeTensor("", value.getType()).element,
                          value.getType().getShape().vec()};
  std::string bytes = bytesIn(value);
  tensor.words.resize((bytes.size() / sizeof(int64_t)) + 1);
  std::memcpy(tensor.words.data(), bytes.data(), bytes.size());
  return tensor;
}

CustomAttributeInfo describeSetting(StringRef name, Attribute value) {
  CustomAttributeInfo attribute{name.str()};
  auto list = dyn_cast<ArrayAttr>(value);
  bool hasNumbers = true;
  for (Attribute item : list ? list.getValue() : ArrayRef(value)) {
    if (auto flag = dyn_cast<BoolAttr>(item)) {
      addInteger(attribute, flag.getValue());
    } else if (auto whole = dyn_cast<IntegerAttr>(item)) {
      addInteger(attribute, whole.getValue().getSExtValue());
    } else if (auto real = dyn_cast<FloatAttr>(item)) {
      attribute.floats.push_back(real.getValueAsDouble());
    } else if (auto text = dyn_cast<StringAttr>(item)) {
      attribute.strings.push_back(text.str());
      hasNumbers &= addNumbersIn(attribute, text);
    } else if (auto elements = dyn_cast<DenseIntOrFPElementsAttr>(item)) {
      attribute.tensor = describeElements(elements);
    }
  }
  if (!hasNumbers)
    attribute.floats.clear();
  if (attribute.integers.size() != attribute.floats.size())
    attribute.integers.clear();
  return attribute;
}

} // namespace

std::vector<CustomAttributeInfo> describeSettings(DictionaryAttr settings) {
  std::vector<CustomAttributeInfo> attributes;
  for (NamedAttribute setting : settings)
    attributes.push_back(describeSetting(setting.getName(), setting.getValue()));
  return attributes;
}

} // namespace ingot
