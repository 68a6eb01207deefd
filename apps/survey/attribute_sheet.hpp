// attributes.csv, which lists what the classifiers said. docs/command-second-models.md describes its columns.
#pragma once

#include <memory>

#include "apps/detect/extension.hpp"

namespace gsttorch::app {

std::shared_ptr<Extension> make_attribute_sheet();

}  // namespace gsttorch::app
