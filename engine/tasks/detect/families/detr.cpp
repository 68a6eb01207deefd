// Logits [batch, queries, classes], and boxes [batch, queries, 4] as fractions of the input. These layouts are
// never guessed, since they share their shapes but differ in scoring and preprocessing.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {

// DETR has one more logit, for "nothing".
constexpr Layout kDetr{"detr", {Resize::stretch, kImageNet}, [](const ProbeOutputs& probe) {
                         return read_queries(probe, Scoring::softmax, false);
                       }};

constexpr Layout kRtDetr{"rtdetr", {Resize::stretch}, [](const ProbeOutputs& probe) {
                           return read_queries(probe, Scoring::sigmoid_pairs, false);
                         }};

constexpr Layout kRfDetr{"rfdetr", {Resize::stretch, kImageNet}, [](const ProbeOutputs& probe) {
                           return read_queries(probe, Scoring::sigmoid_pairs, true);
                         }};

}  // namespace gsttorch
