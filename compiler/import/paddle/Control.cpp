// What goes with branches and loops: copies, selection, counters and tensor arrays.
#include "compiler/import/Indexing.h"
#include "compiler/import/Regions.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"
#include "compiler/import/paddle/Steps.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

Value anyInput(Node &n, StringRef slot = "X") {
  Values all = n.inputsOfAnyKind(slot);
  if (all.size() != 1)
    throw ModelError("input '{0}' has {1} values, but needs one", slot, all.size());
  return all.front();
}

Value chooseByMask(Node &n, int64_t number, Value chosen, Value otherwise) {
  Value mask = n.number("Mask", n.builder.getI64Type());
  return RegionBuilder(n.builder, n.sizes)
      .choose(n, n.compare(CompareKind::Eq, mask, n.size(number)), false,
              [&](bool holds) { return Values{holds ? chosen : otherwise}; })
      .front();
}

Value selectInput(Node &n) {
  n.ignore({"Mask"});
  Value result;
  for (auto [number, x] : llvm::enumerate(n.inputsOfAnyKind("X")))
    if (!isUnassigned(n, x))
      result = result ? chooseByMask(n, static_cast<int64_t>(number), x, result) : x;
  return result ? result : undefinedValue(n.builder);
}

void selectOutput(Node &n) {
  Values results = n.inputsOfAnyKind("Previous");
  for (auto [number, result] : llvm::enumerate(results))
    result = chooseByMask(n, static_cast<int64_t>(number), anyInput(n), result);
  n.setOutput("Out", results);
}

Sequence arrayIn(Node &n, StringRef slot = "X") { return Sequence::of(n, anyInput(n, slot)); }

Extent positionIn(Node &n, StringRef slot, Signs signs, Names slots = {}) {
  Shape all = n.runtimeSizeList(slot, slots, signs);
  if (all.size() != 1)
    throw ModelError("'{0}' has {1} values, but needs one", slot, all.size());
  return all.front();
}

Extent checked(Node &n, const Extent &position, const Extent &last) {
  n.requireAtMost(0, position, "a position in a tensor array cannot be negative");
  n.requireAtMost(position, last, "a position must lie within the tensor array");
  return position;
}

Value readArray(Node &n, const Sequence &array, const Extent &position) {
  return array.at(checked(n, position, array.count() - 1), n.sizes);
}

Value writeArray(Node &n) {
  Sequence array = arrayIn(n, "Array");
  array.put(checked(n, positionIn(n, "I", Signs::NeverNegative), array.count()), n.input());
  return array.asValue();
}

Value itemOfArray(Node &n, StringRef slot) {
  Sequence array = arrayIn(n, slot);
  Extent start = positionIn(n, "starts", Signs::Any, {"StartsTensor", "StartsTensorList"});
  return readArray(n, array, fromStart(start, array.count()));
}

/// Only the output's declared kind tells an item from a shorter array.
void sliceArray(Node &n) {
  n.ignore({"axes", "infer_flags", "decrease_axis", "ends", "EndsTensor", "EndsTensorList"});
  const Variable *declared = n.declaredOutput("Out");
  if (!declared || declared->element == "tensor array")
    throw ModelError("a slice of a tensor array must be one tensor");
  n.setOutput("Out", itemOfArray(n, "Input"));
}

void popArray(Node &n) {
  Sequence array = arrayIn(n);
  Extent position = fromStart(n.integer("index", -1), array.count());
  n.setOutput("Out", readArray(n, array, position));
  array.erase(position);
  n.setOutput("Array", array.asValue());
}

void joinArray(Node &n) {
  Sequence array = arrayIn(n);
  int64_t axis = n.integer("axis", 0);
  bool stacks = n.flag("use_stack");
  n.setOutput("Out", array.concat(axis, stacks, n.sizes));
  if (!n.isRead("OutIndex"))
    return;
  if (stacks)
    throw ModelError("output 'OutIndex' is not supported with 'use_stack'");
  n.setOutput("OutIndex", n.cast(array.extentsOn(axis), n.builder.getI32Type()));
}

} // namespace

void addControl(OperatorTable &table) {
  // With their blocks, these two never come here.
  for (const char *type : {"conditional_block", "while"})
    table[type] = [](Node &) { throw ModelError("its sub-block is missing"); };
  table.add("select_input", selectInput);
  table["select_output"] = selectOutput;
  table.add("assign", [](Node &n) { return anyInput(n); });
  table.add("share_data", [](Node &n) { return anyInput(n); });
  table.add("memcpy", [](Node &n) {
    n.ignore({"dst_place_type"});
    return anyInput(n);
  });
  table.add("print", [](Node &n) {
    n.ignore({"first_n", "message", "summarize", "print_tensor_name", "print_tensor_type",
              "print_tensor_shape", "print_tensor_layout", "print_tensor_lod", "print_phase",
              "is_forward"});
    return anyInput(n, "In");
  });
  table.add("increment", [](Node &n) {
    Value x = n.input();
    return n.add(x, n.number("step", elementOf(x), 1));
  });

  table.add("create_array", [](Node &n) {
    n.ignore({"dtype"});
    return Sequence(n, Values()).asValue();
  });
  table.add("write_to_array", writeArray);
  table.add("read_from_array", [](Node &n) {
    return readArray(n, arrayIn(n), positionIn(n, "I", Signs::NeverNegative));
  });
  table.add("lod_array_length",
            [](Node &n) { return n.extents({arrayIn(n).count()}, {1}, n.builder.getI64Type()); });
  table.add("slice_array_dense", [](Node &n) { return itemOfArray(n, "X"); });
  table["array_pop"] = popArray;
  table["tensor_array_to_tensor"] = joinArray;
  table["slice"] = [forTensors = table.at("slice")](Node &n) {
    if (Sequence::holds(anyInput(n, "Input")))
      return sliceArray(n);
    forTensors(n);
  };

  table.spell("if", {"conditional_block", "Cond"});
  table.spell("while", {"while", "Condition"});
  table.spell("assign", {"assign"});
  table.spell("assign_out", {"assign", "X Target"});
  table.spell("share_data", {"share_data"});
  table.spell("memcpy", {"memcpy"});
  table.spell("print", {"print", "In"});
  table.spell("increment", {"increment", "X", "Out", "value step"});
  table.spell("create_array", {"create_array", ""});
  table.spell("array_write", {"write_to_array", "Array X I"});
  table.spell("array_read", {"read_from_array", "X I"});
  table.spell("array_length", {"lod_array_length"});
  table.spell("array_pop", {"array_pop", "X", "Array Out"});
  table.spell("array_to_tensor", {"tensor_array_to_tensor", "X", "Out OutIndex"});
  table.spell("slice_array_dense", {"slice_array_dense", "X starts"});
}

} // namespace ingot::paddle
