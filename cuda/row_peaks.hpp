#pragma once

#include "cuda/portable/row_peak.hpp"

namespace gsttorch::cuda {

// Writes the peak of each row of each image.
void find_row_peaks(DevicePointer<const float> scores, const ScoreRows& layout, int images,
                    DevicePointer<RowPeak> peaks, StreamHandle stream);

}  // namespace gsttorch::cuda
