// All that the elements ask of GstCuda. cuda_interop_absent.cpp answers for a build without CUDA.
#pragma once

#include <memory>
#include <optional>

#include "engine/render/drawing.hpp"
#include "gst/base/video_format.hpp"

namespace gsttorch {

// Offers LibTorch's context on a GPU to the pipeline, so that decoders put their frames where we can read them.
// These do nothing if the GPU cannot be opened: starting the element reports that.
bool is_cuda_context_query(GstQuery* query);
bool answer_context_query(GstElement* element, GstQuery* query, int gpu);
void announce_context(GstElement* element, int gpu);

struct CudaResidence {
  bool in_our_context = false;
  StreamHandle producer = nullptr;
};

// Nothing if the buffer is not in CUDA memory.
std::optional<CudaResidence> cuda_residence(GstBuffer* buffer, int gpu);

// Paints buffers in CUDA memory, in whichever context that is. One thread at a time.
class CudaBufferPainter {
 public:
  virtual ~CudaBufferPainter() = default;
  // Replaces the buffer with a painted one: itself, if nobody else can see its pixels. False, with nothing done,
  // if it is not in CUDA memory.
  virtual bool paint(BufferPtr& buffer, const VideoFormat& format, const Drawing& drawing) = 0;
};

// Null in a build without CUDA.
std::unique_ptr<CudaBufferPainter> make_cuda_buffer_painter();

}  // namespace gsttorch
