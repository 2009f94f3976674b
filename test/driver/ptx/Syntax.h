// Types and operands as they are written.
#pragma once

#include "test/driver/machine/Floats.h"

#include <optional>
#include <string_view>
#include <vector>

namespace standin {

enum class Kind { Predicate, Bits, Unsigned, Signed, Float };

struct Type {
  Kind kind;
  /// Of all the elements together.
  int bits;
  FloatFormat format{};
  int elements = 1;

  bool operator==(const Type &) const = default;
  bool isFloat() const { return kind == Kind::Float; }
  bool isSigned() const { return kind == Kind::Signed; }
  uint64_t mask() const { return ~uint64_t{0} >> (64 - bits); }
  /// The low bits of `pattern`, extended as the type's sign demands.
  uint64_t extend(uint64_t pattern) const {
    return isSigned() ? static_cast<int64_t>(pattern << (64 - bits)) >> (64 - bits)
                      : pattern & mask();
  }
  /// The pattern of one element of a packed floating-point value.
  uint64_t element(uint64_t pattern, int index) const {
    int width = bits / elements;
    return pattern >> (index * width) & ~uint64_t{0} >> (64 - width);
  }
};

namespace types {
constexpr Type pred{Kind::Predicate, 1};
constexpr Type b32{Kind::Bits, 32};
constexpr Type u32{Kind::Unsigned, 32};
constexpr Type s32{Kind::Signed, 32};
constexpr Type f16{Kind::Float, 16, halfFormat};
constexpr Type bf16{Kind::Float, 16, bfloatFormat};
constexpr Type tf32{Kind::Float, 32, tf32Format};
constexpr Type f32{Kind::Float, 32, singleFormat};
constexpr Type f64{Kind::Float, 64, doubleFormat};
} // namespace types

/// Takes the name without its dot.
std::optional<Type> typeNamed(std::string_view name);

struct Operand {
  enum class Form { Name, Integer, Single, Double, List, Address, Pair };

  Form form = Form::Name;
  std::string_view name;
  /// A literal's bits, or the offset that follows a name.
  uint64_t value = 0;
  /// Written `!p`.
  bool negated = false;
  /// The insides of `{a, b}`, `[a]` or `a|b`.
  std::vector<Operand> parts;

  /// A literal as a value of `type`.
  uint64_t literalBits(Type type) const;
};

} // namespace standin
