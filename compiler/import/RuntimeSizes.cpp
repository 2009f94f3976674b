#include "compiler/import/RuntimeSizes.h"

#include "compiler/import/KnownValues.h"
#include "dialects/Limits.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace ingot {
namespace {

struct Element {
  Value tensor;
  int64_t index;
};

/// Where an element was before the op that made its tensor, if that op only moved it.
std::optional<Element> stepBack(Element element) {
  Operation *op = element.tensor.getDefiningOp();
  if (!op || !llvm::all_of(op->getOperandTypes(),
                           [](Type type) { return cast<ShapedType>(type).hasStaticShape(); }))
    return std::nullopt;
  if (isa<ReshapeOp>(op) || (isa<CastOp>(op) && elementOf(element.tensor).isSignlessInteger(64) &&
                             elementOf(op->getOperand(0)).isSignlessInteger(32)))
    return Element{op->getOperand(0), element.index};
  if (rankOf(element.tensor) != 1)
    return std::nullopt;
  if (auto slice = dyn_cast<SliceOp>(op))
    if (std::optional<int64_t> start = slice.getStarts()[0].constant())
      return Element{slice.getInput(), *start + (element.index * slice.getSteps()[0])};
  if (isa<ConcatOp>(op))
    for (Value part : op->getOperands()) {
      int64_t length = *shapeOf(part)[0].constant();
      if (element.index < length)
        return Element{part, element.index};
      element.index -= length;
    }
  return std::nullopt;
}

Element originOf(Element element) {
  while (std::optional<Element> earlier = stepBack(element))
    element = *earlier;
  return element;
}

} // namespace

PartlyKnown knownElements(IdiomBuilder &builder, Value tensor) {
  std::optional<SmallTensor> whole = knownValue(builder, tensor);
  PartlyKnown elements(*product(shapeOf(tensor)).constant());
  int64_t unknown = 0;
  for (auto [index, element] : llvm::enumerate(elements)) {
    if (whole) {
      element = whole->elements[index].integer;
      continue;
    }
    Element origin = originOf({tensor, static_cast<int64_t>(index)});
    if (std::optional<SmallTensor> part = knownValue(builder, origin.tensor))
      element = part->elements[origin.index].integer;
    else if (++unknown > limits::runtimeSizes)
      throw ShapeError("the list holds more than {0} sizes that are known only at run time, which "
                       "is the limit; --const can fix an input",
                       limits::runtimeSizes);
  }
  return elements;
}

Value elementAt(IdiomBuilder &builder, Value tensor, int64_t index) {
  Element origin = originOf({tensor, index});
  Value element = builder.sliceAxis(builder.mergeAxes(origin.tensor, 0), 0, origin.index, 1);
  return builder.cast(builder.onlyElement(element), builder.builder.getI64Type());
}

SmallVector<StringRef> inputsBehind(Value value) {
  llvm::SetVector<Value> reached;
  reached.insert(value);
  SmallVector<StringRef> names;
  for (size_t next = 0; next < reached.size(); ++next) {
    if (Operation *op = reached[next].getDefiningOp()) {
      op->walk([&](Operation *inner) { reached.insert_range(inner->getOperands()); });
      continue;
    }
    auto argument = cast<BlockArgument>(reached[next]);
    if (auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()))
      names.push_back(
          function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), nameAttribute));
  }
  return names;
}

RuntimeSizes::Region::~Region() {
  while (sizes.bound.size() > firstBinding)
    sizes.bindings[sizes.bound.pop_back_val()].pop_back();
}

bool RuntimeSizes::Region::owns(const Extent &extent) const {
  bool found = false;
  extent.walk([&](const Atom &atom) {
    found |= atom.kind == Atom::Dimension && sizes.numbers.lookup(atom.name) >= firstName;
  });
  return found;
}

RuntimeSizes::RuntimeSizes(func::FuncOp function) {
  for (Type type : function.getArgumentTypes())
    for (const Extent &extent : shapeOf(type))
      if (std::optional<StringRef> name = extent.asDimension())
        numbers.try_emplace(*name, numbers.size());
}

Extent RuntimeSizes::fresh(Location loc) {
  auto named = dyn_cast<NameLoc>(loc);
  std::string name =
      (named ? named.getName().str() : "size") + "_" + std::to_string(numbers.size());
  while (!numbers.try_emplace(name, numbers.size()).second)
    name += '_';
  return Extent::dimension(name);
}

Extent RuntimeSizes::bind(IdiomBuilder &builder, Value tensor, int64_t index, Signs sign) {
  Element origin = originOf({tensor, index});
  Place place{origin.tensor, origin.index};
  for (const Binding &binding : bindings[place])
    if (binding.sign == sign || sign == Signs::Any)
      return binding.extent;

  Value number = elementAt(builder, tensor, index);
  if (std::optional<SmallTensor> known = SmallTensor::of(number)) {
    if (sign == Signs::NeverNegative)
      builder.requireAtMost(0, known->elements[0].integer, "a size cannot be negative");
    return known->elements[0].integer;
  }
  auto name = [&](Value size) {
    Extent dimension = fresh(builder.loc);
    BindDimensionOp::create(builder.builder, builder.loc, *dimension.asDimension(), size);
    return dimension;
  };
  Extent extent;
  if (sign == Signs::NeverNegative) {
    extent = name(number);
  } else {
    Value zero = builder.size(0);
    extent = name(builder.clamp(number, zero, builder.size(maxDimension)));
    extent += -name(builder.sub(zero, builder.clamp(number, builder.size(-maxDimension), zero)));
  }
  bindings[place].push_back({sign, extent});
  bound.push_back(place);
  return extent;
}

} // namespace ingot
