// A set for a walk through nested regions, where what a region adds ends with it.
#pragma once

#include "llvm/ADT/ScopeExit.h"

#include <set>
#include <vector>

namespace ingot {

/// A copy for each region would take quadratic time.
template <typename Item, typename Order = std::less<>>
class ScopedSet {
public:
  /// Whether `item` is new.
  bool insert(Item item) {
    auto [place, isNew] = items.insert(std::move(item));
    if (isNew)
      added.push_back(place);
    return isNew;
  }

  [[nodiscard]] bool contains(const Item &item) const { return items.contains(item); }

  /// What is inserted while the result lives is taken out when it ends.
  [[nodiscard]] auto scope() {
    return llvm::scope_exit([this, count = added.size()] {
      for (; added.size() > count; added.pop_back())
        items.erase(added.back());
    });
  }

private:
  std::set<Item, Order> items;
  std::vector<typename std::set<Item, Order>::iterator> added;
};

} // namespace ingot
