// The properties that every inference element has.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/inference/model_spec.hpp"
#include "gst/base/settings.hpp"

namespace gsttorch {

// Each element derives its own settings from these.
struct InferenceSettings {
  std::string model;
  std::string labels;
  std::string device;
  int precision = 0;
  int inference_interval = 1;
  int batch_size = 0;
  int batch_timeout = 0;
  int max_latency = 0;
  int stats_interval = 0;
  std::string input_size;
  int resize = 0;
  int interpolation = 0;
  int channels = 0;
  std::string mean;
  std::string deviation;
  float padding = 0;
  bool cuda_graph = true;
  bool optimize = true;

  bool operator==(const InferenceSettings&) const = default;

  // The part of the model's specification that these settings decide. Throws Error.
  ModelSpec common_spec() const;
  std::optional<Clock::duration> latency_bound() const;
};

// The properties come in groups, so that an element can list its own between them. Each call makes new GParamSpecs.
std::vector<Property<InferenceSettings>> model_properties(const char* model_description);
std::vector<Property<InferenceSettings>> batching_properties();
std::vector<Property<InferenceSettings>> preprocessing_properties();
std::vector<Property<InferenceSettings>> execution_properties();

template <class Values>
void append_properties(std::vector<Property<Values>>& all, const std::vector<Property<InferenceSettings>>& group) {
  for (const Property<InferenceSettings>& property : group) {
    std::visit(
        [&]<class Field>(Field InferenceSettings::* field) {
          all.push_back({property.spec, static_cast<Field Values::*>(field)});
        },
        property.field);
  }
}

// Whether a text property is empty or "auto".
bool is_automatic(std::string_view text);

}  // namespace gsttorch
