#include "compiler/import/LimitChecks.h"

#include "llvm/ADT/StringExtras.h"

#include "compiler/import/Reader.h"

using namespace mlir;

namespace ingot {
namespace {

constexpr double mebibyte = 1 << 20;

int64_t symbolsIn(const Extent &extent) {
  int64_t count = std::ssize(extent.terms());
  extent.walk([&](const Atom &atom) {
    ++count;
    for (const Extent &operand : atom.operands)
      count += std::ssize(operand.terms());
  });
  return count;
}

int64_t nestedDivisionsIn(const Extent &extent) {
  int64_t deepest = 0;
  for (const Extent::Term &term : extent.terms())
    for (const auto &atom : term.factors)
      for (const Extent &operand : atom->operands)
        deepest =
            std::max(deepest, nestedDivisionsIn(operand) + (atom->kind == Atom::FloorDiv ? 1 : 0));
  return deepest;
}

void checkExtents(ArrayRef<Extent> extents) {
  for (const Extent &extent : extents) {
    if (symbolsIn(extent) > limits::extentSymbols)
      throw Refusal("the formula of an extent has more than {0} symbols, which is the limit; --dim "
                    "can fix its dimensions",
                    limits::extentSymbols);
    if (nestedDivisionsIn(extent) > limits::extentDivisions)
      throw Refusal("the formula of an extent has more than {0} divisions inside each other, which "
                    "is the limit; --dim can fix its dimensions",
                    limits::extentDivisions);
  }
}

void checkRank(int64_t rank) {
  if (rank > limits::rank)
    throw Refusal("a tensor has {0} axes, and the limit is {1}", rank, limits::rank);
}

/// What follows the string that `text` starts with.
StringRef afterString(StringRef text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"')
    end += text[end] == '\\' ? 2 : 1;
  return text.substr(end + 1);
}

/// Follows the brackets of MLIR text as if each alias, such as `#loc1`, were written out.
class MlirScanner {
public:
  explicit MlirScanner(StringRef text)
      : rest(text), mostLength(limits::mostGrownFrom(static_cast<double>(text.size()))) {}

  void run() {
    while (!rest.empty()) {
      size_t before = rest.size();
      step();
      current->length += static_cast<double>(before - rest.size());
      if (current->depth > limits::mlirNesting)
        throw Refusal("the MLIR text is nested more than {0} deep, which is the limit",
                      limits::mlirNesting);
      if (current->length > mostLength)
        throw Refusal("with its aliases written out, the MLIR text passes the limit of {0:F0} MiB",
                      mostLength / mebibyte);
    }
  }

private:
  struct Size {
    int64_t depth = 0;
    double length = 0;
  };

  void step() {
    char first = rest.front();
    if (first == '"') {
      rest = afterString(rest);
    } else if (rest.starts_with("//")) {
      rest = rest.drop_until([](char c) { return c == '\n' || c == '\r'; });
    } else if (first == '#' || first == '!') {
      alias();
    } else if (!rest.consume_front("->")) {
      rest = rest.drop_front();
      if (StringRef("([{<").contains(first))
        open.push_back(first);
      else if (!open.empty() &&
               (first == '>' ? open.back() == '<' : StringRef(")]}").contains(first)))
        open.pop_back();
      current->depth = std::max(current->depth, depth());
    }
  }

  void alias() {
    StringRef name = rest.take_front(rest.find_if_not(
        [](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); }, 1));
    rest = rest.drop_front(name.size());
    if (open.empty() && rest.ltrim().starts_with("=")) {
      current = &aliases[name];
    } else if (auto found = aliases.find(name); found != aliases.end()) {
      // What follows a definition counts as its own, and may be the ops that use it.
      if (current == &found->second)
        current = &others;
      current->depth = std::max(current->depth, depth() + found->second.depth);
      current->length += found->second.length;
    }
  }

  [[nodiscard]] int64_t depth() const { return std::ssize(open); }

  StringRef rest;
  double mostLength;
  std::string open;
  llvm::StringMap<Size> aliases;
  Size others;
  Size *current = &others;
};

} // namespace

void checkNodeCount(int64_t nodes) {
  if (nodes > limits::nodes)
    throw Refusal("the model has more than {0} nodes, which is the limit; each call and each copy "
                  "of a body counts",
                  limits::nodes);
}

void checkOperandCount(int64_t operands) {
  if (operands > limits::operands)
    throw Refusal("an op has {0} operands or results, and the limit is {1}", operands,
                  limits::operands);
}

void checkNestingDepth(int64_t depth) {
  if (depth > limits::nesting)
    throw Refusal("branches, loops and calls are nested more than {0} deep, which is the limit",
                  limits::nesting);
}

void checkAnchorCount(size_t anchors) {
  if (std::cmp_greater(anchors, limits::anchors))
    throw Refusal("its sizes and ratios give a cell more than {0} anchors, which is the limit",
                  limits::anchors);
}

void checkTensorSize(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return;
  checkRank(tensor.getRank());
  Shape shape = shapeOf(tensor);
  checkExtents(shape);
  Type element = tensor.getElementType();
  auto bytes = static_cast<double>(element.isIntOrFloat() ? bytesPerElement(element) : 1);
  for (const Extent &extent : shape)
    bytes *= static_cast<double>(std::max<int64_t>(extent.constant().value_or(1), 1));
  if (bytes > limits::tensorBytes)
    throw Refusal("the shape {0} is too large: the limit for a tensor is {1} TiB", toString(shape),
                  limits::tensorBytes >> 40);
  // Lowering multiplies the extents out.
  if (!tensor.hasStaticShape())
    checkExtents(product(shape));
}

void checkJsonNesting(StringRef text) {
  for (int64_t depth = 0; !text.empty();) {
    char first = text.front();
    text = first == '"' ? afterString(text) : text.drop_front();
    if (first == ']' || first == '}')
      --depth;
    else if ((first == '[' || first == '{') && ++depth > limits::jsonNesting)
      throw Refusal("the JSON is nested too deeply: the limit is {0} levels", limits::jsonNesting);
  }
}

void checkMlirNesting(StringRef text) { MlirScanner(text).run(); }

void GrowthBudget::charge(double madeBytes, double storedBytes, const Twine &what) {
  made += madeBytes;
  stored += storedBytes;
  if (made > limits::mostGrownFrom(stored))
    throw Refusal("{0} would bring constants to {1:F0} MiB, and the limit is {2} times what the "
                  "file stores for them, and {3} MiB more",
                  what.str(), std::ceil(made / mebibyte), limits::growthFactor,
                  limits::growthAllowance >> 20);
}

void OperationChecker::check(Operation *op) {
  int64_t width = std::max(op->getNumOperands(), op->getNumResults());
  checkOperandCount(width);
  // An op takes about as much memory as this many operands do.
  constexpr int64_t operandsPerOp = 16;
  operations += 1 + (width / operandsPerOp);
  if (operations > limits::operations)
    throw Refusal("spelling out the model takes more than {0} operations, which is the limit",
                  limits::operations);

  int64_t depth = 0;
  for (Operation *outer = op->getParentOp(); outer; outer = outer->getParentOp())
    depth += isa<IfOp, WhileOp>(outer) ? 1 : 0;
  checkNestingDepth(depth);

  for (Type type : op->getResultTypes())
    if (!checkedTypes.contains(type)) {
      checkTensorSize(type);
      checkedTypes.insert(type);
    }
  if (auto extents = dyn_cast<ExtentsOp>(op); extents && extents.getValuesAttr())
    checkExtents(extents.getValues());
}

} // namespace ingot
