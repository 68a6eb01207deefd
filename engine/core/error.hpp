#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace gsttorch {

// A failure that a user can act on. what() names the cause and the remedy; detail() is for a bug report.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t { missing_file, bad_file, bad_setting, bad_frame, device, inference, output };

  Error(Kind kind, const std::string& message, std::string detail = {})
      : std::runtime_error(message), kind_(kind), detail_(std::move(detail)) {}

  Kind kind() const { return kind_; }
  const std::string& detail() const { return detail_; }

 private:
  Kind kind_;
  std::string detail_;
};

}  // namespace gsttorch
