// A model is parsed once, and no import leaves a trace in it.
#include "compiler/import/Model.h"
#include "compiler/import/onnx/onnx.pb.h"

#include "llvm/Support/FileSystem.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <set>

namespace ingot {
namespace {

std::string onnxChain() {
  onnx::proto::Model model;
  model.add_opset_import()->set_version(20);
  onnx::proto::Graph &graph = *model.mutable_graph();
  graph.add_input()->set_name("x");
  onnx::proto::TensorType &type = *graph.mutable_input(0)->mutable_type()->mutable_tensor_type();
  type.set_elem_type(1);
  type.mutable_shape()->add_dim()->set_dim_param("n");
  std::string last = "x";
  for (const char *op : {"Exp", "Relu", "Tanh"}) {
    onnx::proto::Node &node = *graph.add_node();
    node.set_op_type(op);
    node.add_input(last);
    node.add_output(last = op);
  }
  graph.add_output()->set_name(last);
  return model.SerializeAsString();
}

constexpr llvm::StringLiteral mxnetChain = R"json({"nodes": [
  {"op": "null", "name": "x", "attrs": {"__shape__": "(0, 4)"}, "inputs": []},
  {"op": "exp", "name": "a", "inputs": [[0, 0]]},
  {"op": "relu", "name": "b", "inputs": [[1, 0]]},
  {"op": "tanh", "name": "c", "inputs": [[2, 0]]}], "heads": [[3, 0]]})json";

template <typename T>
T take(llvm::Expected<T> result) {
  if (!result)
    throw std::runtime_error(llvm::toString(result.takeError()));
  return std::move(*result);
}

class OneModel : public testing::Test {
protected:
  void SetUp() override {
    llvm::SmallString<128> made;
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("ingot-model-test", made));
    folder = made.c_str();
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] std::string write(const char *name, const std::string &content) const {
    std::ofstream(folder / name, std::ios::binary) << content;
    return folder / name;
  }

  [[nodiscard]] std::string imported(const Model &model, const ImportOptions &options) const {
    SideFile sideFile((folder / "side").string());
    std::string text;
    llvm::raw_string_ostream out(text);
    take(model.import(options, sideFile))->print(out, mlir::OpPrintingFlags().enableDebugInfo());
    return text;
  }

  [[nodiscard]] std::string described(const Model &model) const {
    SideFile sideFile((folder / "side").string());
    ModelReport report = take(model.inspect({}, sideFile)).report;
    std::string text =
        llvm::formatv("{0} {1} {2}\n", report.problem, report.parameterBytes, report.unusedBytes);
    for (const TensorReport &x : llvm::concat<TensorReport>(report.inputs, report.outputs))
      text +=
          llvm::formatv("{0} {1} {2}\n", x.name, x.element, toString(x.shape.value_or(Shape())));
    for (const ValueReport &x : report.values)
      text += llvm::formatv("{0} {1} {2}\n", x.name, x.node, x.op);
    for (const OperatorReport &x : report.operators)
      text += llvm::formatv("{0} {1} {2}\n", x.name, x.count, x.unused);
    return text;
  }

  void expectServesSeveralLists(const std::string &path) const {
    auto open = [&] { return take(Model::open(path, mlir::DialectRegistry())); };
    Model model = open();
    std::string relu;
    for (const ValueReport &value : take(model.values()))
      if (llvm::StringRef(value.op).ends_with_insensitive("relu"))
        relu = value.name;
    ImportOptions fetching{.fetches = {relu, "x"}};
    ImportOptions feeding{.feeds = {{relu}}};
    std::string description = described(model);

    std::set<std::string> distinct;
    for (const ImportOptions &options : {fetching, feeding, fetching, ImportOptions(), feeding}) {
      std::string text = imported(model, options);
      EXPECT_EQ(text, imported(open(), options));
      EXPECT_EQ(described(model), description);
      distinct.insert(text);
    }
    EXPECT_EQ(distinct.size(), 3U);
  }

private:
  std::filesystem::path folder;
};

TEST_F(OneModel, ServesSeveralListsInOnnx) {
  expectServesSeveralLists(write("net.onnx", onnxChain()));
}

TEST_F(OneModel, ServesSeveralListsInMxnet) {
  expectServesSeveralLists(write("net-symbol.json", mxnetChain.str()));
}

TEST_F(OneModel, ServesSeveralListsInProgramDesc) {
  expectServesSeveralLists(PADDLE_FIXTURES "/program_desc/cutting/net.pdmodel");
}

TEST_F(OneModel, ServesSeveralListsInPir) {
  expectServesSeveralLists(PADDLE_FIXTURES "/pir/cutting/net.json");
}

} // namespace
} // namespace ingot
