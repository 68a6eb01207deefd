#pragma once

#include <string>

#include "engine/core/error.hpp"

namespace gsttorch {

// The model is sound, but it is one for another element.
class WrongElement : public Error {
 public:
  WrongElement(const char* element, const std::string& message) : Error(Kind::bad_file, message), element_(element) {}

  // The element to use.
  const char* element() const { return element_; }

 private:
  const char* element_;
};

}  // namespace gsttorch
