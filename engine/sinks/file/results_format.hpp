// Recognises our JSON Lines, so that a wrong location does not overwrite some other file.
#pragma once

#include <optional>

#include "engine/sinks/file_io.hpp"

namespace gsttorch {

// Whether the file is empty, or both begins and ends with one of our lines. Either line may be torn.
bool holds_only_results(const FileDescriptor& file);

// Returns the offset of the last line, if it is one of ours that a crash or a power cut left incomplete.
std::optional<off_t> start_of_torn_line(const FileDescriptor& file);

}  // namespace gsttorch
