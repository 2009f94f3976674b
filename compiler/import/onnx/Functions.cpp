#include "compiler/import/onnx/Functions.h"

#include "compiler/import/Reader.h"

using llvm::StringRef;

namespace ingot::onnx {
namespace {

StringRef canonical(StringRef domain) { return domain == "ai.onnx" ? "" : domain; }

const proto::Attribute *valueOf(StringRef name, const proto::Function &function,
                                const proto::Node &call) {
  for (const auto *attributes : {&call.attribute(), &function.attribute_proto()})
    for (const proto::Attribute &attribute : *attributes)
      if (attribute.name() == name)
        return &attribute;
  return nullptr;
}

/// A reference to an attribute that has no value leaves the attribute out.
void fillAttributes(proto::Graph &graph, const proto::Function &function, const proto::Node &call) {
  for (proto::Node &node : *graph.mutable_node()) {
    google::protobuf::RepeatedPtrField<proto::Attribute> written;
    written.Swap(node.mutable_attribute());
    for (proto::Attribute &attribute : written) {
      if (attribute.ref_attr_name().empty()) {
        if (attribute.has_g())
          fillAttributes(*attribute.mutable_g(), function, call);
        node.add_attribute()->Swap(&attribute);
      } else if (const proto::Attribute *value =
                     valueOf(attribute.ref_attr_name(), function, call)) {
        (*node.add_attribute() = *value).set_name(attribute.name());
      }
    }
  }
}

} // namespace

std::string operatorOf(const proto::Node &node) {
  return canonical(node.domain()).empty() ? node.op_type() : node.domain() + "." + node.op_type();
}

int64_t opsetOf(StringRef domain, const Opsets &opsets) {
  int64_t version = 0;
  for (const proto::Opset &entry : opsets)
    if (canonical(entry.domain()) == canonical(domain))
      version = std::max(version, entry.version());
  return version;
}

Callees::Callees(const proto::Model &model) {
  for (const proto::Function &function : model.functions())
    functions.try_emplace({canonical(function.domain()), function.name(), function.overload()},
                          &function);
}

const proto::Function *Callees::of(const proto::Node &node) const {
  return functions.lookup({canonical(node.domain()), node.op_type(), node.overload()});
}

proto::Graph instantiate(const proto::Function &function, const proto::Node &call,
                         llvm::function_ref<bool(StringRef)> isNeeded) {
  if (call.input_size() > function.input_size() || call.output_size() > function.output_size())
    throw ModelError("the function has only {0} inputs and {1} outputs", function.input_size(),
                     function.output_size());
  proto::Graph graph;
  *graph.mutable_node() = function.node();
  fillAttributes(graph, function, call);
  for (const std::string &name : function.input())
    graph.add_input()->set_name(name);
  for (auto [inner, outer] : llvm::zip(function.output(), call.output()))
    graph.add_output()->set_name(isNeeded(outer) ? inner : "");
  return graph;
}

} // namespace ingot::onnx
