#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "engine/core/detection.hpp"
#include "engine/core/error.hpp"
#include "engine/core/view.hpp"
#include "engine/device/device.hpp"

#define SKIP_WITHOUT_GPU() \
  if (::gsttorch::gpu_inventory().count == 0) GTEST_SKIP() << "No GPU: " << ::gsttorch::gpu_inventory().obstacle

namespace gsttorch {

inline void PrintTo(const Detection& object, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << object.label << ' ' << object.confidence << " at " << object.box.left << ',' << object.box.top << ' '
       << object.box.width() << 'x' << object.box.height();
}

}  // namespace gsttorch

namespace gsttorch::test {

// One of make_models.cpp's.
inline std::string toy_model(const std::string& name) {
  const char* folder = std::getenv("GST_TORCH_TOY_MODELS");
  return std::string(folder != nullptr ? folder : "GST_TORCH_TOY_MODELS-is-unset") + "/" + name + ".torchscript";
}

// Matches a callable that throws an Error with this in its text.
inline auto refuses_with(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

inline auto is_box(Rect box, float tolerance) {
  const auto near = [&](int value) { return testing::FloatNear(static_cast<float>(value), tolerance); };
  return testing::AllOf(testing::Field("left", &Box::left, near(box.x)), testing::Field("top", &Box::top, near(box.y)),
                        testing::Property("width", &Box::width, near(box.width)),
                        testing::Property("height", &Box::height, near(box.height)));
}

inline auto is_object(const std::string& label, Rect box, float tolerance) {
  return testing::AllOf(testing::Field("label", &Detection::label, label),
                        testing::Field("box", &Detection::box, is_box(box, tolerance)));
}

inline Detection object_at(std::string label, std::optional<int> class_id, float confidence, float x, float y,
                           float width, float height, std::optional<std::uint64_t> track_id = std::nullopt) {
  Detection object{.label = std::move(label),
                   .class_id = class_id,
                   .confidence = confidence,
                   .box = Box::from_xywh(x, y, width, height)};
  if (track_id) object.track = TrackInfo{track_id};
  return object;
}

class TempFolder {
 public:
  TempFolder() {
    std::string pattern = testing::TempDir() + "gst-torch-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("Cannot make a temporary folder");
    path_ = pattern;
  }
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ / name; }

  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << text;
    return *this / name;
  }

 private:
  std::filesystem::path path_;
};

inline std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace gsttorch::test
