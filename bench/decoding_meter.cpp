// Times the CPU's decoding of masks, keypoints and rotated boxes, from a model's outputs to objects in a frame.
// It prints a line of JSON for each task and number of objects.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <ctime>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/tasks/detect/decoders.hpp"

namespace {

using namespace gsttorch;  // NOLINT(google-build-using-namespace)

constexpr Size kInput{640, 640};
constexpr std::ptrdiff_t kRows = 8400;
constexpr int kClasses = 80;
constexpr int kExtraColumns = 51;
constexpr int kPrototypes = 32;
constexpr std::ptrdiff_t kMaskCells = 25600;

OutputMapping mapping_of(std::string_view task) {
  const auto from_column = [](int column) { return TableLocation{0, column * kRows, 0, 1, kRows}; };
  const TableLocation extras = from_column(4 + kClasses);
  OutputMapping mapping{{.candidates = kRows, .classes = kClasses, .is_rotated = task == "obb"},
                        from_column(0),
                        from_column(4),
                        extras,
                        {{}, extras, extras, {1, 0, 0, kMaskCells, 1}, kInput}};
  if (task == "pose") mapping.extras.format = {.keypoints = 17, .keypoint_values = 3};
  if (task == "segment")
    mapping.extras.format = {.mask_form = MaskForm::prototypes, .mask_size = {160, 160}, .prototypes = kPrototypes};
  return mapping;
}

// Each object has 24x64 pixels, and two candidates.
std::vector<float> rows_with(int objects) {
  std::vector<float> rows((4 + kClasses + kExtraColumns) * kRows, 0.01F);
  for (int row = 0; row < 2 * objects; ++row) {
    const int line = row / 2 / 60;
    const std::array values{20 + 10 * static_cast<float>(row / 2 % 60), 40 + 11 * static_cast<float>(line), 24.0F,
                            64.0F};
    for (int column = 0; column < 4; ++column) rows[column * kRows + row] = values[column];
    rows[(4 + line % 5 + 5 * (row / 2 % 2)) * kRows + row] = 0.6F + 0.3F * std::sin(static_cast<float>(row));
  }
  return rows;
}

void measure(std::string_view task, int objects) {
  const OutputMapping mapping = mapping_of(task);
  const std::vector<float> rows = rows_with(objects);
  const std::vector<float> prototypes(kPrototypes * kMaskCells, 0.5F);
  DetectConfig config;
  config.filter = {{.max_detections = kMaxSelected}, std::vector<std::uint8_t>(kClasses, 1)};
  config.vocabulary =
      std::make_shared<const Vocabulary>(Vocabulary{std::vector<std::string>(kClasses), config.filter.wanted});
  const auto decoder = make_cpu_box_decoder(mapping);
  double fastest = INFINITY;
  BatchSlot slot;
  for (int run = 0; run < 30; ++run) {
    slot = {.letterbox = fit(whole({1080, 1080}), kInput, Resize::letterbox), .config = &config};
    const std::clock_t start = std::clock();
    decoder->decode({HostPointer<const float>(rows.data()), HostPointer<const float>(prototypes.data())},
                    std::array{&slot});
    write_objects(mapping, slot);
    fastest = std::min(fastest, 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::size_t bytes = 0;
  for (const Detection& object : slot.analysis.objects) {
    bytes += sizeof(object) + object.keypoints.size() * sizeof(Keypoint);
    if (object.mask) bytes += object.mask->grid->values.size();
  }
  std::cout << R"({"task":")" << task << R"(","objects":)" << slot.analysis.objects.size() << R"(,"ms":)" << fastest
            << R"(,"bytes":)" << bytes << "}\n";
}

}  // namespace

int main() try {
  for (const std::string_view task : {"detect", "segment", "pose", "obb"}) {
    for (const int objects : {30, 300, 3000}) measure(task, objects);
  }
  return 0;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
