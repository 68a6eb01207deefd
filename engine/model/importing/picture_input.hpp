// How a network file takes its pictures.
#pragma once

#include <filesystem>
#include <optional>

#include "engine/model/network_file.hpp"
#include "engine/tracing/traced_graph.hpp"

namespace gsttorch {

// Adds what the file's inputs say: the size, the channels, the batch size, and whether it takes bytes. Throws Error
// unless it takes one picture, and otherwise only inputs that further_inputs.hpp knows.
void describe_inputs(const std::filesystem::path& path, const NetworkFile& file, Description& description);

// The size of a file that leaves a side free and has no example. A free side is 0. Nothing for any other file.
std::optional<Size> open_input_size(const NetworkFile& file);

// One value for each of the file's inputs, from fp32 pictures of [B,C,H,W]. Throws Error.
tracing::Values feed(const NetworkFile& file, const tracing::Value& pictures);

// If feed() has made integers of the pictures, and the graph only makes floats of them again, this removes both casts.
// A plan has no integers.
void skip_integer_pixels(const NetworkFile& file, tracing::TracedGraph& traced);

}  // namespace gsttorch
