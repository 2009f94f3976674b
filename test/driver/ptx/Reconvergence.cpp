#include "test/driver/ptx/Reconvergence.h"

#include <algorithm>
#include <numeric>

namespace standin {
namespace {

using Edges = std::vector<std::vector<uint32_t>>;
constexpr uint32_t none = UINT32_MAX;

/// Every exit leads on to the last one.
Edges successorsOf(const std::vector<Instruction> &code) {
  Edges successors(code.size());
  for (uint32_t index = 0; index + 1 < code.size(); ++index) {
    const Instruction &instruction = code[index];
    successors[index] = instruction.targets;
    if (instruction.guarded || (instruction.targets.empty() && instruction.flow != Flow::Exit))
      successors[index].push_back(index + 1);
    else if (instruction.flow == Flow::Exit)
      successors[index].push_back(code.size() - 1);
  }
  return successors;
}

/// The instructions that can reach the last one, each after one of its successors.
std::vector<uint32_t> backwardOrder(const Edges &successors) {
  Edges predecessors(successors.size());
  for (uint32_t from = 0; from < successors.size(); ++from)
    for (uint32_t to : successors[from])
      predecessors[to].push_back(from);
  std::vector<uint32_t> order, path{static_cast<uint32_t>(successors.size() - 1)};
  std::vector<bool> seen(successors.size());
  while (!path.empty()) {
    std::vector<uint32_t> &unexplored = predecessors[path.back()];
    if (unexplored.empty()) {
      order.push_back(path.back());
      path.pop_back();
      continue;
    }
    if (!seen[unexplored.back()])
      path.push_back(unexplored.back());
    seen[unexplored.back()] = true;
    unexplored.pop_back();
  }
  std::ranges::reverse(order);
  return order;
}

/// The depth of each instruction in the tree of post-dominators.
std::vector<uint32_t> postDominatorDepths(const Edges &successors) {
  std::vector<uint32_t> order = backwardOrder(successors);
  std::vector<uint32_t> place(successors.size()), parent(successors.size(), none);
  for (uint32_t index = 0; index < order.size(); ++index)
    place[order[index]] = index;
  auto commonAncestor = [&](uint32_t left, uint32_t right) {
    while (left != right) {
      uint32_t &deeper = place[left] > place[right] ? left : right;
      deeper = parent[deeper];
    }
    return left;
  };
  parent[order[0]] = order[0];
  order.erase(order.begin());
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t node : order) {
      uint32_t ancestor = none;
      for (uint32_t successor : successors[node])
        if (parent[successor] != none)
          ancestor = ancestor == none ? successor : commonAncestor(ancestor, successor);
      changed |= parent[node] != ancestor;
      parent[node] = ancestor;
    }
  }
  std::vector<uint32_t> depths(successors.size());
  for (uint32_t node : order)
    depths[node] = depths[parent[node]] + 1;
  return depths;
}

} // namespace

void rankForReconvergence(std::vector<Instruction> &code) {
  std::vector<uint32_t> depths = postDominatorDepths(successorsOf(code));
  std::vector<uint32_t> order(code.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](uint32_t left, uint32_t right) {
    return depths[left] != depths[right] ? depths[left] > depths[right] : left < right;
  });
  for (uint32_t rank = 0; rank < order.size(); ++rank)
    code[order[rank]].rank = rank;
}

} // namespace standin
