// Prints the scores of the points X Y..., computed as one batch.
#include "classifier.h"

#include <array>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

using Point = std::array<float, 2>;
using Scores = std::array<float, 3>;

/// Owns an instance, and turns its statuses into exceptions.
class Classifier {
public:
  Classifier() {
    classifier_t *created = nullptr;
    check(classifier_create(nullptr, &created));
    net.reset(created);
  }

  std::vector<Scores> run(const std::vector<Point> &points) {
    std::vector<Scores> scores(points.size());
    classifier_dims dims{static_cast<int64_t>(points.size())};
    check(classifier_run(net.get(), &dims, reinterpret_cast<const float *>(points.data()),
                         reinterpret_cast<float *>(scores.data())));
    return scores;
  }

private:
  void check(ingot_status status) const {
    if (status != INGOT_OK)
      throw std::runtime_error(classifier_error(net.get()));
  }

  std::unique_ptr<classifier_t, decltype(&classifier_destroy)> net{nullptr, classifier_destroy};
};

int main(int argc, char **argv) try {
  if (argc % 2 == 0)
    throw std::runtime_error("each point needs an X and a Y");
  std::vector<Point> points;
  for (int i = 1; i < argc; i += 2)
    points.push_back({std::stof(argv[i]), std::stof(argv[i + 1])});
  for (auto [right, left, above] : Classifier().run(points))
    std::printf("right %.4f, left %.4f, above %.4f\n", right, left, above);
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
