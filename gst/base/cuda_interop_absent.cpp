#include "gst/base/cuda_interop.hpp"

namespace gsttorch {

bool is_cuda_context_query(GstQuery* /*query*/) {
  return false;
}

bool answer_context_query(GstElement* /*element*/, GstQuery* /*query*/, int /*gpu*/) {
  return false;
}

void announce_context(GstElement* /*element*/, int /*gpu*/) {}

std::optional<CudaResidence> cuda_residence(GstBuffer* /*buffer*/, int /*gpu*/) {
  return std::nullopt;
}

std::unique_ptr<CudaBufferPainter> make_cuda_buffer_painter() {
  return nullptr;
}

}  // namespace gsttorch
