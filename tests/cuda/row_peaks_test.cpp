#include "cuda/row_peaks.hpp"

#include <cmath>
#include <cstddef>
#include <random>
#include <vector>

#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::row_peaks {
namespace {

TEST(RowPeaksKernel, GivesWhatThePlainLoopDoes) {
  SKIP_WITHOUT_GPU();
  const cuda::ContextScope context(cuda::primary_context(0));
  const cuda::Stream stream;
  constexpr int kImages = 3;
  std::mt19937 random(1);
  for (const ScoreRows& layout : {ScoreRows{1, 1000, 1000, 1, true}, ScoreRows{40, 6625, 6625, 1, false},
                                  ScoreRows{18, 68, 1, 18, true}, ScoreRows{80, 5, 5, 1, true}}) {
    std::vector<float> scores(static_cast<std::size_t>(kImages) * layout.per_image());
    // There are few levels, so that many rows have several best classes.
    for (float& score : scores) score = static_cast<float>(random() % 40) / 4;
    scores.front() = -INFINITY;
    scores.back() = NAN;
    const cuda::DeviceArray<float> on_gpu(scores.size());
    cuda::copy(on_gpu.data(), HostPointer<const float>(scores.data()), scores.size(), stream.get());
    const cuda::PinnedArray<RowPeak> peaks(static_cast<std::size_t>(kImages) * layout.rows);
    cuda::find_row_peaks(on_gpu.data(), layout, kImages, peaks.mapped(), stream.get());
    cuda::Event().drain(stream.get());

    EXPECT_FALSE(peaks.span().back().is_valid());
    for (std::size_t i = 0; i + 1 < peaks.size(); ++i) {
      const std::size_t start = i / layout.rows * layout.per_image() + i % layout.rows * layout.row_stride;
      const RowPeak expected = peak_of_row(&scores[start], layout);
      ASSERT_THAT(peaks.span()[i], testing::FieldsAre(expected.best, expected.score,
                                                      testing::FloatNear(expected.sum, 1e-4F * expected.sum)));
    }
  }
}

}  // namespace
}  // namespace gsttorch::test::row_peaks
