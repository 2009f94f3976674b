#include "test/fuzz/Mutate.h"

#include <fstream>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>

namespace ingot::fuzz {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

/// Both formats are told by numbers that the schemas leave out, and that would be written last.
void declareLeadingFields(pb::DescriptorProto &type) {
  int count = type.name() == "Block" ? 2 : static_cast<int>(type.name() == "Model");
  for (int number = 1; number <= count; ++number) {
    pb::FieldDescriptorProto &field = *type.add_field();
    field.set_name("leading" + std::to_string(number));
    field.set_number(number);
    field.set_type(pb::FieldDescriptorProto::TYPE_INT64);
  }
}

/// The importers' own classes have no reflection, so their schemas are read again here.
struct Schemas {
  Schemas() {
    pb::FileDescriptorSet files;
    std::ifstream stream(INGOT_SCHEMAS);
    files.ParseFromIstream(&stream);
    for (pb::FileDescriptorProto &file : *files.mutable_file()) {
      for (pb::DescriptorProto &type : *file.mutable_message_type())
        declareLeadingFields(type);
      pool.BuildFile(file);
    }
    onnx = factory.GetPrototype(pool.FindMessageTypeByName("ingot.onnx.proto.Model"));
    paddle = factory.GetPrototype(pool.FindMessageTypeByName("ingot.paddle.proto.Program"));
  }

  pb::DescriptorPool pool;
  pb::DynamicMessageFactory factory;
  const pb::Message *onnx;
  const pb::Message *paddle;
};

std::unique_ptr<pb::Message> parse(Schema schema, llvm::StringRef bytes) {
  static const Schemas schemas;
  std::unique_ptr<pb::Message> root(
      (schema == Schema::Onnx ? schemas.onnx : schemas.paddle)->New());
  return root->ParseFromString(bytes.str()) ? std::move(root) : nullptr;
}

/// A field of a message, and for a repeated one a position in it.
struct Place {
  pb::Message *owner;
  const Field *field;
  int index;

  [[nodiscard]] const pb::Reflection &access() const { return *owner->GetReflection(); }
  [[nodiscard]] int count() const { return access().FieldSize(*owner, field); }

  [[nodiscard]] pb::Message &message() const {
    return field->is_repeated() ? *access().MutableRepeatedMessage(owner, field, index)
                                : *access().MutableMessage(owner, field);
  }

  /// One position past the end of a list adds to it.
  template <typename T, typename Get, typename GetAt, typename Set, typename SetAt, typename Add>
  void assign(const Place &source, auto change, Get get, GetAt getAt, Set set, SetAt setAt,
              Add add) const {
    const pb::Reflection &fields = access();
    T old{};
    if (!field->is_repeated())
      old = (fields.*get)(*source.owner, field);
    else if (source.index < source.count())
      old = (fields.*getAt)(*source.owner, field, source.index);
    auto value = static_cast<T>(change(old));
    if (!field->is_repeated())
      (fields.*set)(owner, field, value);
    else if (index < count())
      (fields.*setAt)(owner, field, index, value);
    else
      (fields.*add)(owner, field, value);
  }
};

/// Puts what `source` holds into `place`: as it is, or changed if there is a `chance`.
void assign(const Place &place, const Place &source, Chance *chance) {
  auto integer = [&](auto old) { return chance ? chance->integer(old) : old; };
  auto real = [&](double old) { return chance ? chance->real(old) : old; };
  auto flag = [&](bool old) { return chance ? !old : old; };
  auto text = [&](const std::string &old) { return chance ? chance->text(old) : old; };
  using R = pb::Reflection;
#define ASSIGN(KIND, Name, Type, change)                                                           \
  case Field::CPPTYPE_##KIND:                                                                      \
    return place.assign<Type>(source, change, &R::Get##Name, &R::GetRepeated##Name, &R::Set##Name, \
                              &R::SetRepeated##Name, &R::Add##Name)
  switch (place.field->cpp_type()) {
    ASSIGN(INT32, Int32, int32_t, integer);
    ASSIGN(INT64, Int64, int64_t, integer);
    ASSIGN(UINT64, UInt64, uint64_t, integer);
    ASSIGN(FLOAT, Float, float, real);
    ASSIGN(DOUBLE, Double, double, real);
    ASSIGN(BOOL, Bool, bool, flag);
    ASSIGN(STRING, String, std::string, text);
#undef ASSIGN
  default:
    if (place.field->is_repeated() && place.index == place.count())
      place.access().AddMessage(place.owner, place.field);
    if (!chance) {
      std::string bytes = source.message().SerializeAsString();
      place.message().ParseFromString(bytes);
    }
  }
}

void collect(pb::Message &message, std::vector<Place> &places, Chance &chance) {
  std::vector<const Field *> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const Field *field : fields) {
    Place first{&message, field, 0};
    int count = field->is_repeated() ? first.count() : 1;
    if (field->cpp_type() != Field::CPPTYPE_MESSAGE) {
      // A long list of weights would otherwise draw all the changes.
      for (int drawn = 0; drawn < std::min(count, 3); ++drawn)
        places.push_back({&message, field, static_cast<int>(chance.below(count))});
      continue;
    }
    for (int index = 0; index < count; ++index)
      collect(places.emplace_back(&message, field, index).message(), places, chance);
  }
}

std::vector<Place> placesIn(pb::Message &root, Chance &chance) {
  std::vector<Place> places;
  collect(root, places, chance);
  return places;
}

void drop(const Place &place) {
  if (!place.field->is_repeated())
    return place.access().ClearField(place.owner, place.field);
  for (int index = place.index + 1; index < place.count(); ++index)
    place.access().SwapElements(place.owner, place.field, index - 1, index);
  place.access().RemoveLast(place.owner, place.field);
}

void graft(Place place, std::vector<Place> others, Chance &chance) {
  std::erase_if(others, [&](const Place &other) { return other.field != place.field; });
  if (place.field->is_repeated() && chance.oneIn(2))
    place.index = place.count();
  if (!others.empty())
    assign(place, chance.pick(others), nullptr);
}

/// Most changes to a name, or to a whole part, end at the first check.
bool isPromising(const Place &place) {
  const std::string &name = place.field->name();
  if (place.field->cpp_type() == Field::CPPTYPE_MESSAGE)
    return name.starts_with("attribute") || name == "dim";
  return name != "name" && name != "output" && name != "kind" && name != "domain" &&
         !name.starts_with("leading");
}

} // namespace

std::optional<std::string> mutateProtobuf(Schema schema, llvm::StringRef model,
                                          llvm::StringRef donor, Chance &chance) {
  std::unique_ptr<pb::Message> root = parse(schema, model);
  std::vector<Place> places = root ? placesIn(*root, chance) : std::vector<Place>();
  if (places.empty())
    return std::nullopt;
  Place place = chance.pick(places);
  for (int tries = 0; tries < 3 && !isPromising(place); ++tries)
    place = chance.pick(places);
  bool isNumber = place.field->cpp_type() < Field::CPPTYPE_STRING;
  size_t choice = chance.below(12);
  if (choice == 0) {
    drop(place);
  } else if (choice == 1 && place.field->is_repeated()) {
    place.access().SwapElements(place.owner, place.field, place.index,
                                static_cast<int>(chance.below(place.count())));
  } else if (choice == 2 && !isNumber) {
    if (place.field->cpp_type() == Field::CPPTYPE_MESSAGE) {
      const pb::Descriptor &type = *place.field->message_type();
      place = {&place.message(), type.field(static_cast<int>(chance.below(type.field_count()))), 0};
    }
    assign(place, place, &chance);
  } else if (choice == 3 || (!isNumber && choice < 7)) {
    graft(place, places, chance);
  } else if (isNumber) {
    assign(place, place, &chance);
    // Many a product overflows only if all of its factors are large.
    if (place.field->is_repeated() && chance.oneIn(4))
      for (int index = 0; index < place.count(); ++index)
        assign({place.owner, place.field, index}, place, nullptr);
  } else if (std::unique_ptr<pb::Message> other = parse(schema, donor)) {
    graft(place, placesIn(*other, chance), chance);
  }
  return root->SerializeAsString();
}

} // namespace ingot::fuzz
