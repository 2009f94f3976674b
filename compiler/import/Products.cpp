#include "compiler/import/Products.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;

namespace ingot {
namespace {

/// Letters stand for themselves. The axes under an ellipsis count up to -1, so that they sort
/// first and line up from the right.
using Labels = SmallVector<int>;

struct Labelled {
  Value tensor;
  Labels labels;

  [[nodiscard]] bool has(int label) const { return llvm::is_contained(labels, label); }
  [[nodiscard]] int64_t axisOf(int label) const {
    return llvm::find(labels, label) - labels.begin();
  }
};

Labels parseLabels(StringRef term, int64_t ellipsisRank) {
  Labels labels;
  bool hasEllipsis = false;
  while (!term.empty()) {
    if (!hasEllipsis && term.consume_front("...")) {
      hasEllipsis = true;
      llvm::append_range(labels, axisRange(-ellipsisRank, 0));
    } else if (llvm::isAlpha(term.front())) {
      labels.push_back(term.front());
      term = term.drop_front();
    } else {
      throw ShapeError("attribute 'equation' cannot be read at '{0}'", term);
    }
  }
  return labels;
}

/// Takes the diagonal where a label is repeated.
Labelled labelOperand(IdiomBuilder &builder, Value x, StringRef term) {
  Labels labels = parseLabels(term, rankOf(x) - llvm::count_if(term, llvm::isAlpha));
  if (std::ssize(labels) != rankOf(x))
    throw ShapeError("'{0}' does not suit an input of rank {1}", term, rankOf(x));
  Labelled result{x};
  Shape shape;
  Axes sources;
  for (auto [label, extent] : llvm::zip(labels, shapeOf(x))) {
    if (!result.has(label)) {
      result.labels.push_back(label);
      shape.push_back(extent);
    }
    sources.push_back(result.axisOf(label));
    builder.requireEqual(shape[sources.back()], extent, "the extents of a diagonal");
  }
  if (result.labels != labels)
    result.tensor = builder.gather(x, {}, sources, shape);
  return result;
}

Value arrange(IdiomBuilder &builder, const Labelled &x, ArrayRef<int> order) {
  return builder.transpose(x.tensor,
                           llvm::map_to_vector(order, [&](int l) { return x.axisOf(l); }));
}

Labelled sumAllBut(IdiomBuilder &builder, const Labelled &x, function_ref<bool(int)> keep) {
  Axes summed;
  for (int label : x.labels)
    if (!keep(label))
      summed.push_back(x.axisOf(label));
  return {builder.dropAxes(builder.reduceOver(ReduceKind::Sum, x.tensor, summed), summed),
          llvm::to_vector(llvm::make_filter_range(x.labels, keep))};
}

/// One matrix product that sums over the shared labels which are not needed later.
Labelled contract(IdiomBuilder &builder, Labelled a, Labelled b,
                  function_ref<bool(int)> neededLater) {
  a = sumAllBut(builder, a, [&](int label) { return neededLater(label) || b.has(label); });
  b = sumAllBut(builder, b, [&](int label) { return neededLater(label) || a.has(label); });
  Labels batch;
  Labels rows;
  Labels depth;
  for (int label : a.labels)
    (!b.has(label) ? rows : neededLater(label) ? batch : depth).push_back(label);
  Labels columns =
      llvm::to_vector(llvm::make_filter_range(b.labels, [&](int l) { return !a.has(l); }));

  auto extents = [](const Labelled &x, ArrayRef<int> labels) {
    return llvm::map_to_vector<4>(labels, [&](int l) { return shapeOf(x.tensor)[x.axisOf(l)]; });
  };
  for (auto [x, y] : llvm::zip(extents(a, depth), extents(b, depth)))
    builder.requireEqual(x, y, "the extents that are summed over");
  auto matrices = [&](const Labelled &x, const Labels &first, const Labels &second) {
    Shape shape = extents(x, batch);
    shape.append({product(extents(x, first)), product(extents(x, second))});
    return builder.reshape(
        arrange(builder, x, llvm::to_vector(llvm::concat<const int>(batch, first, second))), shape);
  };
  Value y = builder.matmul(matrices(a, rows, depth), matrices(b, depth, columns));
  Shape shape = shapeOf(y);
  shape.pop_back_n(2);
  shape.append(extents(a, rows));
  shape.append(extents(b, columns));
  return {builder.reshape(y, shape), llvm::to_vector(llvm::concat<int>(batch, rows, columns))};
}

Labels resultLabels(StringRef equation, ArrayRef<Labelled> operands) {
  std::set<int> all;
  for (const Labelled &operand : operands)
    all.insert(operand.labels.begin(), operand.labels.end());
  Labels labels;
  if (!equation.contains("->")) {
    llvm::copy_if(all, std::back_inserter(labels), [&](int label) {
      return label < 0 || equation.count(static_cast<char>(label)) == 1;
    });
    return labels;
  }
  labels = parseLabels(equation.split("->").second, all.empty() ? 0 : -*all.begin());
  for (int label : labels)
    if (all.erase(label) == 0)
      throw ShapeError("the result of '{0}' repeats a label, or has one that no input has",
                       equation);
  return labels;
}

} // namespace

Value matrixProduct(IdiomBuilder &b, Value lhs, Value rhs) {
  if (rankOf(lhs) == 0 || rankOf(rhs) == 0)
    throw ShapeError("a matrix product takes no scalars");
  Value y = b.matmul(b.withRank(lhs, 2), rankOf(rhs) == 1 ? b.insertAxis(rhs, 1) : rhs);
  Axes added;
  if (rankOf(lhs) == 1)
    added.push_back(rankOf(y) - 2);
  if (rankOf(rhs) == 1)
    added.push_back(rankOf(y) - 1);
  return b.dropAxes(y, added);
}

Value einsum(IdiomBuilder &builder, StringRef written, ValueRange inputs) {
  std::string equation = written.str();
  std::erase(equation, ' ');
  auto terms = llvm::to_vector(llvm::split(StringRef(equation).split("->").first, ','));
  if (terms.size() != inputs.size())
    throw ShapeError("'{0}' does not suit {1} inputs", equation, inputs.size());
  SmallVector<Labelled> operands;
  for (auto [input, term] : llvm::zip(inputs, terms))
    operands.push_back(labelOperand(builder, input, term));
  Labels wanted = resultLabels(equation, operands);

  ArrayRef<Labelled> remaining = operands;
  auto neededLater = [&](int label) {
    return llvm::is_contained(wanted, label) ||
           llvm::any_of(remaining, [&](const Labelled &x) { return x.has(label); });
  };
  Labelled result = remaining.consume_front();
  while (!remaining.empty()) {
    const Labelled &next = remaining.consume_front();
    result = contract(builder, result, next, neededLater);
  }
  return arrange(builder, sumAllBut(builder, result, neededLater), wanted);
}

} // namespace ingot
