// Turns a model's output into attributes.
#pragma once

#include <memory>
#include <span>

#include "engine/tasks/classify/readout.hpp"

namespace gsttorch {

// These write the attributes of the slot's analysis, or set its not_a_number. The first takes the whole output of one
// image. The second serves for a text, or for the best of many classes.
void write_answer(const Readout& readout, std::span<const float> values, BatchSlot& slot);
void write_answer_from_peaks(const Readout& readout, std::span<const RowPeak> peaks, BatchSlot& slot);

std::unique_ptr<Decoder<Space::host>> make_cpu_answer_decoder(const Readout& readout);
// It exists only in a build with CUDA.
std::unique_ptr<Decoder<Space::device>> make_gpu_answer_decoder(const Readout& readout, int max_batch,
                                                                StreamHandle stream);

}  // namespace gsttorch
