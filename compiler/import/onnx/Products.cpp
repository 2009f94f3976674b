// Matrix products and determinants.
#include "compiler/import/onnx/Operators.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;

namespace ingot::onnx {
namespace {

/// A vector is a row on the left and a column on the right, and that axis leaves the result.
Value matMul(Node &n) {
  Value lhs = n.inputOfRank(0, 1);
  Value rhs = n.inputOfRank(1, 1);
  Value y = n.matmul(n.withRank(lhs, 2), rankOf(rhs) == 1 ? n.insertAxis(rhs, 1) : rhs);
  Axes added;
  if (rankOf(lhs) == 1)
    added.push_back(rankOf(y) - 2);
  if (rankOf(rhs) == 1)
    added.push_back(rankOf(y) - 1);
  return n.dropAxes(y, added);
}

Value gemm(Node &n) {
  if (n.opset() < 7)
    n.ignore({"broadcast"});
  auto operand = [&](size_t number, StringRef transposed) {
    Value matrix = n.inputOfRank(number, 2, 2);
    return n.flag(transposed) ? n.transpose(matrix, {1, 0}) : matrix;
  };
  Value y = n.times(n.matmul(operand(0, "transA"), operand(1, "transB")), n.real("alpha", 1));
  double beta = n.real("beta", 1);
  Value addend = n.optionalInput(2);
  if (!addend || beta == 0)
    return y;
  return n.add(y, n.times(n.fitting(addend, shapeOf(y)), beta));
}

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
      throw ModelError("attribute 'equation' cannot be read at '{0}'", term);
    }
  }
  return labels;
}

/// Takes the diagonal where a label is repeated.
Labelled labelOperand(Node &n, Value x, StringRef term) {
  Labels labels = parseLabels(term, rankOf(x) - llvm::count_if(term, llvm::isAlpha));
  if (std::ssize(labels) != rankOf(x))
    throw ModelError("'{0}' does not suit an input of rank {1}", term, rankOf(x));
  Labelled result{x};
  Shape shape;
  Axes sources;
  for (auto [label, extent] : llvm::zip(labels, shapeOf(x))) {
    if (!result.has(label)) {
      result.labels.push_back(label);
      shape.push_back(extent);
    }
    sources.push_back(result.axisOf(label));
    n.requireEqual(shape[sources.back()], extent, "the extents of a diagonal");
  }
  if (result.labels != labels)
    result.tensor = n.gather(x, {}, sources, shape);
  return result;
}

Value arrange(Node &n, const Labelled &x, ArrayRef<int> order) {
  return n.transpose(x.tensor, llvm::map_to_vector(order, [&](int l) { return x.axisOf(l); }));
}

Labelled sumAllBut(Node &n, const Labelled &x, function_ref<bool(int)> keep) {
  Axes summed;
  for (int label : x.labels)
    if (!keep(label))
      summed.push_back(x.axisOf(label));
  return {n.dropAxes(n.reduceOver(ReduceKind::Sum, x.tensor, summed), summed),
          llvm::to_vector(llvm::make_filter_range(x.labels, keep))};
}

/// One matrix product that sums over the shared labels which are not needed later.
Labelled contract(Node &n, Labelled a, Labelled b, function_ref<bool(int)> neededLater) {
  a = sumAllBut(n, a, [&](int label) { return neededLater(label) || b.has(label); });
  b = sumAllBut(n, b, [&](int label) { return neededLater(label) || a.has(label); });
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
    n.requireEqual(x, y, "the extents that are summed over");
  auto matrices = [&](const Labelled &x, const Labels &first, const Labels &second) {
    Shape shape = extents(x, batch);
    shape.append({product(extents(x, first)), product(extents(x, second))});
    return n.reshape(arrange(n, x, llvm::to_vector(llvm::concat<const int>(batch, first, second))),
                     shape);
  };
  Value y = n.matmul(matrices(a, rows, depth), matrices(b, depth, columns));
  Shape shape = shapeOf(y);
  shape.pop_back_n(2);
  shape.append(extents(a, rows));
  shape.append(extents(b, columns));
  return {n.reshape(y, shape), llvm::to_vector(llvm::concat<int>(batch, rows, columns))};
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
      throw ModelError("the result of '{0}' repeats a label, or has one that no input has",
                       equation);
  return labels;
}

Value einsum(Node &n) {
  std::string equation = n.text("equation").str();
  std::erase(equation, ' ');
  auto terms = llvm::to_vector(llvm::split(StringRef(equation).split("->").first, ','));
  if (terms.size() != n.allInputs().size())
    throw ModelError("'{0}' does not suit {1} inputs", equation, n.allInputs().size());
  SmallVector<Labelled> operands;
  for (auto [input, term] : llvm::zip(n.allInputs(), terms))
    operands.push_back(labelOperand(n, input, term));
  Labels wanted = resultLabels(equation, operands);

  ArrayRef<Labelled> remaining = operands;
  auto neededLater = [&](int label) {
    return llvm::is_contained(wanted, label) ||
           llvm::any_of(remaining, [&](const Labelled &x) { return x.has(label); });
  };
  Labelled result = remaining.consume_front();
  while (!remaining.empty()) {
    const Labelled &next = remaining.consume_front();
    result = contract(n, result, next, neededLater);
  }
  return arrange(n, sumAllBut(n, result, neededLater), wanted);
}

/// Gaussian elimination, with the largest element of each column for its pivot.
Value determinant(Node &n) {
  constexpr int64_t largest = 64;
  Shape batch = shapeOf(n.inputOfRank(0, 2));
  std::optional<int64_t> order = batch.pop_back_val().constant();
  if (!order || *order > largest)
    throw ModelError("the matrices must have a fixed size of at most {0}; --dim can fix it",
                     largest);
  n.requireEqual(batch.pop_back_val(), *order, "the rows and columns of a matrix");
  Extent count = product(batch);
  Value rest = n.reshape(n.widen(n.floatInput(0)), {count, *order, *order});
  Value zero = n.like(rest, 0);
  Value result = n.broadcast(n.like(rest, 1), {count, 1, 1});
  for (int64_t size = *order; size > 0; --size) {
    Value magnitudes =
        n.reshape(n.unary(UnaryKind::Abs, n.sliceAxis(rest, 2, 0, 1)), {count, 1, size});
    Value chosen = n.argsort(magnitudes, 1, /*descending=*/true);
    auto rows = [&](Value numbers, int64_t many) {
      return n.gather(rest, numbers, {0, -1, 2}, {count, many, size});
    };
    Value top = rows(chosen, 1);
    Value pivot = n.sliceAxis(top, 2, 0, 1);
    Value stays = n.compare(CompareKind::Eq, chosen, n.size(0));
    result = n.mul(result, n.select(stays, pivot, n.unary(UnaryKind::Neg, pivot)));
    if (size == 1)
      break;
    Value below = n.add(n.along(n.iota(size - 1), 1, 3), n.size(1));
    Value others =
        rows(n.select(n.compare(CompareKind::Eq, below, chosen), n.size(0), below), size - 1);
    Value factors = n.select(n.compare(CompareKind::Eq, pivot, zero), zero,
                             n.div(n.sliceAxis(others, 2, 0, 1), pivot));
    rest = n.sliceAxis(n.sub(others, n.mul(factors, top)), 2, 1, size - 1);
  }
  return n.cast(n.reshape(result, batch), elementOf(n.input(0)));
}

} // namespace

void addProducts(OperatorTable &table) {
  table.add("Det", 11, determinant);
  table.add("Einsum", 12, einsum);
  table.add("Gemm", 6, gemm);
  table.add("MatMul", 1, matMul);
}

} // namespace ingot::onnx
