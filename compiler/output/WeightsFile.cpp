#include "compiler/output/WeightsFile.h"

#include "compiler/output/Weights.h"
#include "runtime/weights_file.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/raw_sha1_ostream.h"

using namespace llvm;

namespace ingot {
namespace {

/// Passes bytes on, and sums them.
class ChecksumStream final : public raw_ostream {
public:
  explicit ChecksumStream(raw_ostream &out) : raw_ostream(/*unbuffered=*/true), out(out) {}

  [[nodiscard]] uint64_t checksum() const {
    assert(pending.empty() && "weights are whole stripes");
    return ingot_checksum_finish(&sum);
  }

private:
  void write_impl(const char *data, size_t size) override {
    out.write(data, size);
    pending.append(data, size);
    size_t whole = alignDown(pending.size(), size_t{INGOT_CHECKSUM_STRIPE});
    ingot_checksum_add(&sum, pending.data(), static_cast<int64_t>(whole));
    pending.erase(0, whole);
  }

  [[nodiscard]] uint64_t current_pos() const override { return sum.bytes + pending.size(); }

  raw_ostream &out;
  ingot_checksum sum{};
  std::string pending;
};

/// The constants that hold the words of a failure, which name the model's nodes.
DenseSet<StringRef> messagesIn(mlir::ModuleOp lowered) {
  DenseSet<StringRef> names;
  lowered.walk([&](mlir::LLVM::CallOp call) {
    if (call.getCallee() == "ingot_rt_fail")
      for (mlir::Value argument : call.getArgOperands())
        if (auto address = argument.getDefiningOp<mlir::LLVM::AddressOfOp>())
          names.insert(address.getGlobalName());
  });
  return names;
}

template <typename Plain>
void writeBytesOf(const Plain &value, raw_ostream &out) {
  out.write(reinterpret_cast<const char *>(&value), sizeof value);
}

} // namespace

uint64_t fingerprintLayout(mlir::ModuleOp lowered, const Program &program) {
  raw_sha1_ostream hash;
  DenseSet<StringRef> messages = messagesIn(lowered);
  for (mlir::Operation &op : lowered.getOps())
    if (auto global = dyn_cast<mlir::LLVM::GlobalOp>(op);
        !global || !messages.contains(global.getSymName()))
      op.print(hash, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  for (const SlotInfo &slot : slotsOf(program))
    hash << slot.initialPosition.value_or(-1) << '+' << slot.bytes << ' ';
  for (const WeightSegment &segment : program.weights)
    hash << segment.position << '+' << segment.length << ' ';
  for (const MutableParameterInfo &parameter : program.mutableParameters)
    hash << parameter.initialPosition.value_or(-1) << ' ';
  return support::endian::read64le(hash.sha1().data());
}

Error writeWeightsFile(const Program &program, uint64_t fingerprint, raw_ostream &out) {
  ingot_weights_header header{
      .version = INGOT_WEIGHTS_VERSION, .fingerprint = fingerprint, .bytes = storedBytes(program)};
  llvm::copy(StringRef(INGOT_WEIGHTS_MAGIC), header.magic);
  writeBytesOf(header, out);
  out.write_zeros(INGOT_WEIGHTS_START - sizeof header);
  ChecksumStream summed(out);
  if (Error error = writeWeights(program, summed))
    return error;
  writeBytesOf(summed.checksum(), out);
  return Error::success();
}

} // namespace ingot
