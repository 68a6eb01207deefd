#include "engine/model/archive.hpp"

#include <caffe2/serialize/inline_container.h>

#include <algorithm>

namespace gsttorch {

Archive::Archive(const std::filesystem::path& file)
    : reader_(std::make_shared<caffe2::serialize::PyTorchStreamReader>(file.string())),
      records_(reader_->getAllRecords()) {}

std::string Archive::find(std::string_view ending) const {
  const auto found = std::ranges::find_if(records_, [&](const std::string& name) { return name.ends_with(ending); });
  return found == records_.end() ? "" : *found;
}

std::string Archive::read(const std::string& record) const {
  if (std::ranges::count(records_, record) == 0) return {};
  const auto [data, size] = reader_->getRecord(record);
  return {static_cast<const char*>(data.get()), size};
}

}  // namespace gsttorch
