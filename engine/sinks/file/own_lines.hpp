// Tells our JSON Lines from everything else that a mistaken location may name.
#pragma once

#include <optional>

#include "engine/sinks/file_io.hpp"

namespace gsttorch {

// Whether the file is empty, or both begins and ends with a line of ours. Either may be torn.
bool holds_only_results(const FileDescriptor& file);

// Where the file's last line begins, if that is one of ours which a crash or a power cut left incomplete.
std::optional<off_t> start_of_torn_line(const FileDescriptor& file);

}  // namespace gsttorch
