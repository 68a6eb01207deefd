// A reader of Chinese gives a megabyte for each crop, so only the best class of each row leaves the GPU.
#include <cstddef>

#include "cuda/memory.hpp"
#include "cuda/row_peaks.hpp"
#include "cuda/runtime.hpp"
#include "engine/tasks/classify/answers.hpp"

namespace gsttorch {
namespace {

// It is more than the classes of a multi-label model that each get an attribute.
constexpr int kMostDownloadedScores = 256;

class GpuAnswerDecoder final : public Decoder<Space::device> {
 public:
  GpuAnswerDecoder(const Readout& readout, std::size_t max_batch, StreamHandle stream)
      : readout_(readout), stream_(stream) {
    if (readout.kind == OutputKind::embedding || readout.layout.per_image() <= kMostDownloadedScores) {
      values_ = cuda::PinnedArray<float>(max_batch * readout.layout.per_image());
    } else {
      peaks_ = cuda::PinnedArray<RowPeak>(max_batch * readout.layout.rows);
    }
  }

  void decode(const Outputs<Space::device>& outputs, BatchSlots slots) override {
    const DevicePointer<const float> output = outputs.at(readout_.output);
    if (peaks_.size() > 0) {
      const std::size_t rows = readout_.layout.rows;
      cuda::find_row_peaks(output, readout_.layout, static_cast<int>(slots.size()), peaks_.mapped(), stream_);
      done_.drain(stream_);
      for (std::size_t i = 0; i < slots.size(); ++i)
        write_answer_from_peaks(readout_, peaks_.span().subspan(i * rows, rows), *slots[i]);
    } else {
      const std::size_t count = readout_.layout.per_image();
      cuda::copy(values_.data(), output, slots.size() * count, stream_);
      done_.drain(stream_);
      for (std::size_t i = 0; i < slots.size(); ++i)
        write_answer(readout_, values_.span().subspan(i * count, count), *slots[i]);
    }
  }

 private:
  Readout readout_;
  StreamHandle stream_;
  cuda::PinnedArray<float> values_;
  cuda::PinnedArray<RowPeak> peaks_;
  cuda::Event done_;
};

}  // namespace

std::unique_ptr<Decoder<Space::device>> make_gpu_answer_decoder(const Readout& readout, int max_batch,
                                                                StreamHandle stream) {
  return std::make_unique<GpuAnswerDecoder>(readout, max_batch, stream);
}

}  // namespace gsttorch
