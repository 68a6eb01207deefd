// A zone's counts by what the classifiers said of its objects.
#pragma once

#include <string>

#include "apps/survey/statistics.hpp"

namespace gsttorch::app::survey {

// One table for each attribute. `total` is the zone's whole count.
std::string answer_tables(const AttributeTallies& attributes, InAndOut total, bool is_line);

}  // namespace gsttorch::app::survey
