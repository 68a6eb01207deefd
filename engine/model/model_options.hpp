#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "engine/core/output_kind.hpp"
#include "engine/core/precision.hpp"
#include "engine/core/view.hpp"

namespace gsttorch {

enum class Channels : std::uint8_t { rgb, bgr, grey };

// What a user may say about a model, beyond its file.
struct ModelOptions {
  std::optional<Precision> precision;  // Nothing for the fastest that keeps accuracy.
  std::string layout;                  // Empty to go by the file.
  std::optional<Size> input_size;
  bool optimize = true;
  // Each of these replaces that part of the file's or the family's preprocessing.
  std::optional<Resize> resize;
  std::optional<Channels> channels;
  std::optional<Triple> mean;
  std::optional<Triple> deviation;
  std::optional<float> padding;
  std::filesystem::path decoder;  // Empty for none.
  std::optional<Interpolation> interpolation;
  OutputKind output = OutputKind::objects;
  bool operator==(const ModelOptions&) const = default;
};

}  // namespace gsttorch
