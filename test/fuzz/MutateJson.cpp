#include "test/fuzz/Mutate.h"

#include "llvm/Support/JSON.h"

#include <cmath>

using namespace llvm;

namespace ingot::fuzz {
namespace {

struct Place {
  json::Value *value;
  /// The nearest two keys above it. Places with the same role hold the same kind of thing.
  std::string role;
};

std::vector<StringRef> sortedKeys(const json::Object &object) {
  std::vector<StringRef> keys;
  for (const auto &entry : object)
    keys.push_back(entry.first);
  llvm::sort(keys);
  return keys;
}

void collect(json::Value &value, const std::string &role, std::vector<Place> &places) {
  // These bulky parts are hardly read.
  static constexpr StringLiteral dull[] = {"OA", "DA", "QA", "base_code", "arg_nodes"};
  places.push_back({&value, role});
  if (json::Array *array = value.getAsArray())
    for (json::Value &item : *array)
      collect(item, role + "[]", places);
  if (json::Object *object = value.getAsObject())
    for (StringRef key : sortedKeys(*object))
      if (!is_contained(dull, key))
        collect((*object)[key], role.substr(role.rfind('/') + 1) + "/" + key.str(), places);
}

std::vector<Place> placesIn(json::Value &root) {
  std::vector<Place> places;
  collect(root, "", places);
  return places;
}

void graft(const Place &place, std::vector<Place> others, Chance &chance) {
  std::erase_if(others, [&](const Place &other) { return other.role != place.role; });
  if (others.empty())
    return;
  json::Value copy = *chance.pick(others).value;
  json::Object *object = place.value->getAsObject();
  if (object && copy.getAsObject() && chance.oneIn(2)) {
    for (auto &[key, value] : *copy.getAsObject())
      object->try_emplace(key, value);
  } else {
    *place.value = std::move(copy);
  }
}

void mutateList(json::Array &list, Chance &chance) {
  if (list.empty())
    return list.push_back(chance.integer(0));
  json::Value &item = chance.pick(list);
  switch (chance.below(7)) {
  case 0:
    return list.clear();
  case 1:
  case 2:
    return std::swap(item, chance.pick(list));
  case 3:
  case 4:
    return list.push_back(json::Value(item));
  default:
    list.erase(list.begin() + (&item - list.data()));
  }
}

void mutateValue(json::Value &value, Chance &chance) {
  if (json::Array *list = value.getAsArray()) {
    mutateList(*list, chance);
  } else if (json::Object *object = value.getAsObject()) {
    if (std::vector<StringRef> keys = sortedKeys(*object); !keys.empty())
      object->erase(chance.pick(keys));
  } else if (std::optional<bool> flag = value.getAsBoolean()) {
    value = !*flag;
  } else if (std::optional<StringRef> text = value.getAsString()) {
    value = json::fixUTF8(chance.text(text->str()));
  } else if (std::optional<int64_t> whole = value.getAsInteger(); whole && !chance.oneIn(8)) {
    value = chance.integer(*whole);
  } else {
    double real = chance.real(value.getAsNumber().value_or(0));
    value = std::isfinite(real) ? real : 1e300;
  }
}

/// Most changes to a tag or to the layout of an object end at the parser.
bool isPromising(const Place &place) {
  StringRef role = place.role;
  return !place.value->getAsObject() && !role.ends_with("/name") && !role.ends_with("AT/#") &&
         !role.ends_with("TT/#") && !role.ends_with("/N") && !role.starts_with("TT/");
}

} // namespace

std::optional<std::string> mutateJson(StringRef model, StringRef donor, Chance &chance) {
  std::optional<json::Value> root = expectedToOptional(json::parse(model));
  if (!root)
    return std::nullopt;
  std::vector<Place> places = placesIn(*root);
  Place place = chance.pick(places);
  for (int tries = 0; tries < 2 && !isPromising(place); ++tries)
    place = chance.pick(places);
  bool isWord = place.value->getAsString().value_or("0").find_first_of("-(0123456789") != 0 ||
                StringRef(place.role).ends_with("#");
  if (isWord ? !chance.oneIn(4) : chance.oneIn(4)) {
    json::Value other = expectedToOptional(json::parse(donor)).value_or(nullptr);
    graft(place, placesIn(other), chance);
  } else {
    mutateValue(*place.value, chance);
  }
  std::string text;
  raw_string_ostream(text) << *root;
  return text;
}

} // namespace ingot::fuzz
