// Logits [batch, queries, classes], and boxes [batch, queries, 4] as fractions of the input. None is ever guessed:
// the shapes are the same, and the scoring and preprocessing are not.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {

// DETR has one more logit, for "nothing".
constexpr Layout kDetr{"detr", {Resize::stretch, kImageNet}, [](const Evidence& evidence) {
                         return read_queries(evidence, Scoring::softmax, false);
                       }};

constexpr Layout kRtDetr{"rtdetr", {Resize::stretch}, [](const Evidence& evidence) {
                           return read_queries(evidence, Scoring::sigmoid_pairs, false);
                         }};

constexpr Layout kRfDetr{"rfdetr", {Resize::stretch, kImageNet}, [](const Evidence& evidence) {
                           return read_queries(evidence, Scoring::sigmoid_pairs, true);
                         }};

}  // namespace gsttorch
