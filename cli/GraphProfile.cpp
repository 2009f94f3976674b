#include "cli/GraphProfile.h"

#include "cli/Text.h"
#include "compiler/LineBreak.h"
#include "compiler/import/FileKinds.h"

#include "llvm/Support/MemoryBuffer.h"

#include <deque>
#include <set>

using namespace llvm;

namespace ingot::cli {
namespace {

using NodeSet = std::set<std::string>;

struct Step {
  std::string kernel;
  std::string description;
  std::vector<std::string> nodes;
  double milliseconds = 0;
  double launches = 0;
};

struct Report {
  std::string entry;
  int64_t threads = 0;
  std::map<std::string, int64_t> dims;
  std::vector<Step> steps;
};

bool fromJSON(const json::Value &value, Step &step, json::Path path) {
  json::ObjectMapper object(value, path);
  if (!object || !object.map("kernel", step.kernel) ||
      !object.map("description", step.description) || !object.map("nodes", step.nodes) ||
      !object.map("ms", step.milliseconds) || !object.map("launches", step.launches))
    return false;
  if (step.milliseconds >= 0 && std::isfinite(step.milliseconds))
    return true;
  path.field("ms").report("expected a time");
  return false;
}

bool fromJSON(const json::Value &value, Report &report, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("steps", report.steps) && object.map("entry", report.entry) &&
         object.map("threads", report.threads) && object.map("dims", report.dims);
}

bool isCopy(StringRef kind) { return kind == "map" || kind == "concat"; }

/// Options choose among the kinds of one family, and add or remove copies.
std::string familyOf(const std::string &kind) {
  bool isProduct = is_contained({"packed_matmul", "winograd_conv", "conv", "pool"}, kind);
  return isProduct ? "matmul" : kind;
}

Error otherModel(const Twine &reason) {
  return createStringError(
      "this is a profile of another model: " + reason + lineBreak() +
      "If it is of this one, give inspect the options that the library was compiled with");
}

/// Finds the launch that each step of a library stands for.
class Matcher {
public:
  explicit Matcher(const Dataflow &flow) : flow(flow) {
    for (auto [position, vertex] : enumerate(flow.vertices)) {
      if (vertex.role != Dataflow::Role::Launch)
        continue;
      NodeSet &nodes = nodesOf[position];
      for (const Dataflow::Node &node : vertex.nodes)
        if (nodes.insert(asUtf8(node.name)).second)
          launchesOf[asUtf8(node.name)].push_back(position);
      unclaimed[{vertex.name, nodes}].push_back(position);
    }
  }

  Expected<Profile> run(ArrayRef<Step> steps) {
    Profile profile;
    NodeSet timed;
    std::map<std::string, NodeSet> timedByFamily;
    for (const Step &step : steps) {
      NodeSet nodes(step.nodes.begin(), step.nodes.end());
      timed.insert(nodes.begin(), nodes.end());
      timedByFamily[familyOf(kindOf(step))].insert(nodes.begin(), nodes.end());
      profile.milliseconds += step.milliseconds;
      std::optional<unsigned> launch = claim(kindOf(step), nodes);
      if (!launch) {
        profile.isExact = false;
        launch = nearest(kindOf(step), nodes);
      }
      if (!launch && !nodes.empty())
        return otherModel("it times '" + step.description + "' for the node '" +
                          step.nodes.front() + "', and the model has no such kernel");
      if (!launch)
        continue;
      LaunchTime &time = profile.times[*launch];
      time.milliseconds += step.milliseconds;
      time.launches = std::max(time.launches, step.launches);
      time.descriptions.push_back(step.description);
    }
    for (const auto &[launch, nodes] : nodesOf) {
      profile.isExact &= profile.times.contains(launch);
      const std::string &kind = flow.vertices[launch].name;
      const NodeSet &alike = isCopy(kind) ? timed : timedByFamily[familyOf(kind)];
      if (!nodes.empty() && none_of(nodes, [&](const auto &node) { return alike.contains(node); }))
        return otherModel("it has no time for the node '" + *nodes.begin() + "'");
    }
    // Options move the nodes that only copy or cast, which are never most of them.
    size_t common = count_if(timed, [&](const auto &node) { return launchesOf.contains(node); });
    size_t all = timed.size() + launchesOf.size() - common;
    if (common * 4 < all * 3)
      return otherModel(formatv("the two have only {0} of {1} nodes in common", common, all));
    return profile;
  }

private:
  /// A kernel is named as `kernel_3_softmax`, and a custom operator as its user likes.
  static std::string kindOf(const Step &step) {
    StringRef name = step.kernel;
    unsigned number = 0;
    bool isKernel = name.consume_front("kernel_") && !name.consumeInteger(10, number) &&
                    name.consume_front("_");
    return isKernel ? name.str() : "custom";
  }

  /// Steps and launches that look alike come in the same order.
  std::optional<unsigned> claim(const std::string &kind, const NodeSet &nodes) {
    std::deque<unsigned> &alike = unclaimed[{kind, nodes}];
    if (alike.empty())
      return std::nullopt;
    unsigned launch = alike.front();
    alike.pop_front();
    return launch;
  }

  [[nodiscard]] std::optional<unsigned> nearest(const std::string &kind,
                                                const NodeSet &nodes) const {
    std::map<unsigned, int64_t> shared;
    for (const std::string &node : nodes)
      if (auto found = launchesOf.find(node); found != launchesOf.end())
        for (unsigned launch : found->second)
          if (isCopy(kind) || familyOf(flow.vertices[launch].name) == familyOf(kind))
            ++shared[launch];
    if (shared.empty())
      return std::nullopt;
    auto likeness = [&](const std::pair<const unsigned, int64_t> &item) {
      return std::tuple(isCopy(flow.vertices[item.first].name) == isCopy(kind), item.second,
                        -std::ssize(nodesOf.at(item.first)));
    };
    return std::ranges::max_element(shared, {}, likeness)->first;
  }

  const Dataflow &flow;
  std::map<unsigned, NodeSet> nodesOf;
  std::map<std::string, std::vector<unsigned>> launchesOf;
  std::map<std::pair<std::string, NodeSet>, std::deque<unsigned>> unclaimed;
};

Error addProfile(StringRef path, ArrayRef<Dataflow> flows, Profiles &profiles) {
  auto file = MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return errorCodeToError(file.getError());
  StringRef text = withoutByteOrderMark((*file)->getBuffer());
  if (std::optional<StringRef> kind = describeNearMiss(text); kind && !text.starts_with("{"))
    return createStringError("this is " + *kind);
  Expected<Report> report = json::parse<Report>(text, "profile");
  if (!report)
    return createStringError("not what `ingot bench --profile --json` prints: " +
                             toString(report.takeError()));
  const Dataflow *flow =
      find_if(flows, [&](const Dataflow &item) { return asUtf8(item.entry) == report->entry; });
  if (flow == flows.end())
    return createStringError("this is a profile of the entry '" + report->entry +
                             "', but the model has only '" +
                             join(map_range(flows, std::mem_fn(&Dataflow::entry)), "', '") + "'");
  Expected<Profile> profile = Matcher(*flow).run(report->steps);
  if (!profile)
    return profile.takeError();
  profile->conditions = formatCount(report->threads, "thread");
  for (const auto &[name, extent] : report->dims)
    profile->conditions += formatv(", {0}={1}", name, extent);
  if (!profiles.try_emplace(flow->entry, *profile).second)
    return createStringError("the entry '" + report->entry + "' has a profile already");
  if (!profile->isExact)
    errs() << "warning: " << printable(path)
           << ": the library has other groups, so some times are on the nearest one; give "
              "inspect the options that it was compiled with\n";
  return Error::success();
}

} // namespace

Expected<Profiles> readProfiles(ArrayRef<std::string> paths, ArrayRef<Dataflow> flows) {
  Profiles profiles;
  for (const std::string &path : paths)
    if (Error error = addProfile(path, flows, profiles))
      return createStringError(path + ": " + toString(std::move(error)));
  return profiles;
}

} // namespace ingot::cli
