// Queries that diagnose a GPU after a failure. Nothing here throws.
#pragma once

#include <cstddef>
#include <optional>

namespace gsttorch::cuda {

// Returns the free bytes, even if the GPU has too little memory left to create a context.
std::optional<std::size_t> free_memory(int device) noexcept;

// Returns the text of the sticky error, such as an illegal address, that makes the GPU refuse all further work from
// this process. Returns null if there is none.
const char* sticky_error(int device) noexcept;

}  // namespace gsttorch::cuda
