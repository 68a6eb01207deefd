// What each torchdetect looked for in a frame. A mask needs this to tell "nobody is there" from "nobody looked".
#pragma once

#include "engine/decode/class_choice.hpp"
#include "gst/common/private_meta.hpp"

namespace gsttorch {

struct Search {
  static constexpr const char* kMetaName = "GstTorchSearch";
  std::shared_ptr<const Vocabulary> vocabulary;  // Null if the detector let the frame pass.
};

using SearchMeta = PrivateMeta<Search>;

}  // namespace gsttorch
