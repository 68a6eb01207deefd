// What --crops, --coco and --yolo add to `gst-torch detect`.
#pragma once

#include "apps/dataset/description.hpp"
#include "apps/dataset/options.hpp"
#include "apps/detect/extension.hpp"

namespace gsttorch::app {

class TrainingData final : public Extension {
 public:
  DatasetOptions& options() { return options_; }

  std::vector<std::string> reserved_names() const override;
  bool is_wanted(const DetectRun& run) override;
  std::string settings() const override;
  std::vector<std::string> concluding_names() const override;
  void start(const DetectRun& run) override;
  std::unique_ptr<FrameOutput> open(const Input& input, const std::string& stem,
                                    const std::filesystem::path& folder) override;
  void note_earlier(const std::vector<EarlierResults>& others) override { others_ = others; }
  void conclude(const std::vector<InputResults>& results, const std::filesystem::path& folder) override;

 private:
  bool fits(const LabelledInput& earlier) const;

  DatasetOptions options_;
  DetectRun run_;
  LabelScheme scheme_;
  std::vector<EarlierResults> others_;
};

}  // namespace gsttorch::app
