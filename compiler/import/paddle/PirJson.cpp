#include "compiler/import/paddle/PirJson.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace ingot::paddle::pir {
namespace {

const json::Value *optionalField(const json::Value &object, StringRef key) {
  return object.getAsObject() ? object.getAsObject()->get(key) : nullptr;
}

Item plainItem(const json::Value &value) {
  if (std::optional<bool> flag = value.getAsBoolean())
    return int64_t{*flag};
  if (std::optional<int64_t> whole = value.getAsInteger())
    return *whole;
  if (std::optional<double> real = value.getAsNumber())
    return *real;
  if (std::optional<StringRef> string = value.getAsString())
    return string->str();
  return {};
}

Item itemOf(const json::Value &attribute) {
  if (const json::Value *special = optionalField(attribute, "VD")) {
    double real = 0;
    return llvm::to_float(text(*special), real) ? Item(real) : Item();
  }
  const json::Value *data = optionalField(attribute, "D");
  if (!data)
    return {};
  return plainItem(tagOf(attribute) == "1.a_scalar" ? list(*data, 2)[1] : *data);
}

} // namespace

void refuseDamaged(StringRef expected) {
  throw ModelError("the Paddle program is damaged: expected {0}", expected);
}

const json::Value &field(const json::Value &object, StringRef key) {
  const json::Value *value = optionalField(object, key);
  if (!value)
    refuseDamaged(("the key '" + key + "'").str());
  return *value;
}

ArrayRef<json::Value> list(const json::Value &value, size_t least) {
  const json::Array *array = value.getAsArray();
  if (!array || array->size() < least)
    refuseDamaged(array ? "a longer list" : "a list");
  return {array->data(), array->size()};
}

ArrayRef<json::Value> optionalList(const json::Value &object, StringRef key) {
  const json::Value *value = optionalField(object, key);
  return value && !value->getAsNull() ? list(*value) : ArrayRef<json::Value>();
}

StringRef text(const json::Value &value) {
  if (std::optional<StringRef> found = value.getAsString())
    return *found;
  refuseDamaged("a string");
}

int64_t integer(const json::Value &value) {
  if (std::optional<int64_t> found = value.getAsInteger())
    return *found;
  refuseDamaged("an integer");
}

StringRef tagOf(const json::Value &value) { return text(field(value, "#")); }

std::vector<Item> itemsOf(const json::Value &attribute) {
  StringRef tag = tagOf(attribute);
  if (tag != "0.a_array" && tag != "1.a_intarray")
    return {itemOf(attribute)};
  std::vector<Item> items;
  for (const json::Value &entry : optionalList(attribute, "D"))
    items.push_back(tag == "0.a_array" ? itemOf(entry) : plainItem(entry));
  return items;
}

const json::Value &savedAttribute(const json::Value &op, StringRef name) {
  for (const json::Value &attribute : optionalList(op, "A"))
    if (text(field(attribute, "N")) == name)
      return field(attribute, "AT");
  refuseDamaged(("the attribute '" + name + "'").str());
}

const json::Value &attributeOf(const json::Value &op, StringRef name) {
  return field(savedAttribute(op, name), "D");
}

Variable variableOf(const json::Value &type) {
  if (tagOf(type).ends_with("t_dense_tensor_array"))
    return {"tensor array"};
  if (tagOf(type) != "0.t_dtensor")
    return {tagOf(type).str()};
  ArrayRef<json::Value> parts = list(field(type, "D"), 2);
  StringRef element = llvm::StringSwitch<StringRef>(tagOf(parts[0]))
                          .Case("0.t_bool", "bool")
                          .Case("0.t_i8", "int8")
                          .Case("0.t_ui8", "uint8")
                          .Case("0.t_i16", "int16")
                          .Case("0.t_i32", "int32")
                          .Case("0.t_i64", "int64")
                          .Case("0.t_f16", "float16")
                          .Case("0.t_bf16", "bfloat16")
                          .Case("0.t_f32", "float32")
                          .Case("0.t_f64", "float64")
                          .Case("0.t_c64", "complex64")
                          .Case("0.t_c128", "complex128")
                          .Default(tagOf(parts[0]));
  return {element.str(), llvm::map_to_vector(list(parts[1]), integer)};
}

bool isPersistable(const json::Value &op) {
  return llvm::any_of(optionalList(op, "OA"), [](const json::Value &flags) {
    return text(field(flags, "N")) == "persistable" &&
           llvm::is_contained(itemsOf(field(flags, "AT")), Item(int64_t{1}));
  });
}

} // namespace ingot::paddle::pir
