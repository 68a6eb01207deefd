#include "gst/base/cuda_interop.hpp"

#include <gst/cuda/gstcuda.h>

#include <map>
#include <mutex>

#include "engine/core/error.hpp"
#include "engine/render/gpu_painter.hpp"
#include "gst/base/log.hpp"
#include "gst/base/mapped_frame.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

// One wrapper for each GPU, since GstCuda tells contexts apart by their wrappers. Null if it cannot be made.
GstCudaContext* shared_context(int gpu) {
  static std::mutex mutex;
  static std::map<int, GstCudaContext*> contexts;
  const std::scoped_lock lock(mutex);
  GstCudaContext*& context = contexts[gpu];
  if (context != nullptr || gst_cuda_load_library() == FALSE) return context;
  try {
    context = gst_cuda_context_new_wrapped(cuda::primary_context(gpu), gpu);
  } catch (const cuda::Failure& failure) {
    ElementLog(nullptr).warning(failure.what());
  }
  if (context != nullptr) GST_OBJECT_FLAG_SET(context, GST_OBJECT_FLAG_MAY_BE_LEAKED);
  return context;
}

GstCudaMemory* cuda_memory_of(GstBuffer* buffer) {
  GstMemory* memory = gst_buffer_n_memory(buffer) == 1 ? gst_buffer_peek_memory(buffer, 0) : nullptr;
  return gst_is_cuda_memory(memory) != FALSE ? GST_CUDA_MEMORY_CAST(memory) : nullptr;
}

CUcontext handle_of(GstCudaContext* context) {
  return static_cast<CUcontext>(gst_cuda_context_get_handle(context));
}

StreamHandle producer_of(GstCudaMemory* memory) {
  return gst_cuda_stream_get_handle(gst_cuda_memory_get_stream(memory));
}

// Frames to draw on when the originals are shared. Left to itself, GStreamer would allocate one each time.
class CopyPool {
 public:
  CopyPool(GstCudaMemory* like, const GstVideoInfo& info)
      : info_(info), pool_(gst_cuda_buffer_pool_new(like->context)) {
    const CapsPtr caps(gst_video_info_to_caps(&info));
    GstStructure* config = gst_buffer_pool_get_config(pool_.get());
    gst_buffer_pool_config_set_params(config, caps.get(), info.size, 0, 0);
    gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
    if (GstCudaStream* stream = gst_cuda_memory_get_stream(like))
      gst_buffer_pool_config_set_cuda_stream(config, stream);
    if (gst_buffer_pool_set_config(pool_.get(), config) != FALSE) gst_buffer_pool_set_active(pool_.get(), TRUE);
  }
  ~CopyPool() { gst_buffer_pool_set_active(pool_.get(), FALSE); }
  CopyPool(const CopyPool&) = delete;
  CopyPool& operator=(const CopyPool&) = delete;

  bool suits(const GstVideoInfo& info) const {
    return info.finfo == info_.finfo && info.width == info_.width && info.height == info_.height;
  }

  BufferPtr acquire() const {
    GstBuffer* buffer = nullptr;
    if (gst_buffer_pool_acquire_buffer(pool_.get(), &buffer, nullptr) != GST_FLOW_OK) {
      throw Error(Error::Kind::device,
                  "The GPU has no memory for a frame to draw on. Free some, or turn the overlay off.");
    }
    return BufferPtr(buffer);
  }

 private:
  GstVideoInfo info_;
  ObjectPtr<GstBufferPool> pool_;
};

class Painter final : public CudaBufferPainter {
 public:
  bool paint(BufferPtr& buffer, const VideoFormat& format, const Drawing& drawing) override {
    GstCudaMemory* memory = cuda_memory_of(buffer.get());
    if (memory == nullptr) return false;
    if (!tools_ || tools_->context.get() != memory->context) tools_ = std::make_unique<Tools>(memory->context);
    if (gst_buffer_is_writable(buffer.get()) != FALSE && gst_buffer_is_all_memory_writable(buffer.get()) != FALSE &&
        !GST_MEMORY_IS_READONLY(&memory->mem)) {
      const MappedFrame<Space::device> mapped(buffer.get(), format, Access::modify);
      tools_->paint(mapped.frame(), producer_of(memory), mapped.frame(), drawing);
    } else {
      buffer = painted_copy(buffer.get(), memory, format, drawing);
    }
    return true;
  }

 private:
  struct Tools {
    explicit Tools(GstCudaContext* owner)
        : context(GST_CUDA_CONTEXT(gst_object_ref(owner))), painter(handle_of(owner)) {}

    void paint(const DeviceFrame& source, StreamHandle producer, const DeviceFrame& target,
               const Drawing& drawing) const {
      painter.use([&](GpuPainter& inner) { inner.paint(source, producer, target, drawing); });
    }

    ObjectPtr<GstCudaContext> context;
    cuda::InContext<GpuPainter> painter;
    std::unique_ptr<CopyPool> copies;
  };

  BufferPtr painted_copy(GstBuffer* original, GstCudaMemory* memory, const VideoFormat& format,
                         const Drawing& drawing) {
    const MappedFrame<Space::device> source(original, format, Access::read);
    std::unique_ptr<CopyPool>& copies = tools_->copies;
    if (!copies || !copies->suits(source.info())) copies = std::make_unique<CopyPool>(memory, source.info());
    BufferPtr copy = copies->acquire();
    gst_buffer_copy_into(copy.get(), original, GST_BUFFER_COPY_METADATA, 0, static_cast<gsize>(-1));
    const MappedFrame<Space::device> target(copy.get(), format, Access::overwrite);
    tools_->paint(source.frame(), producer_of(memory), target.frame(), drawing);
    return copy;
  }

  std::unique_ptr<Tools> tools_;
};

}  // namespace

bool is_cuda_context_query(GstQuery* query) {
  const gchar* type = nullptr;
  return GST_QUERY_TYPE(query) == GST_QUERY_CONTEXT && gst_query_parse_context_type(query, &type) != FALSE &&
         g_strcmp0(type, GST_CUDA_CONTEXT_TYPE) == 0;
}

bool answer_context_query(GstElement* element, GstQuery* query, int gpu) {
  GstCudaContext* context = shared_context(gpu);
  return context != nullptr && gst_cuda_handle_context_query(element, query, context) != FALSE;
}

void announce_context(GstElement* element, int gpu) {
  // An application that gave the pipeline a context of its own keeps it.
  if (const MiniPtr<GstContext> given(gst_element_get_context(element, GST_CUDA_CONTEXT_TYPE)); given) return;
  if (GstCudaContext* context = shared_context(gpu)) {
    gst_element_post_message(element,
                             gst_message_new_have_context(GST_OBJECT(element), gst_context_new_cuda_context(context)));
  }
}

std::optional<CudaResidence> cuda_residence(GstBuffer* buffer, int gpu) {
  GstCudaMemory* memory = cuda_memory_of(buffer);
  if (memory == nullptr) return std::nullopt;
  return CudaResidence{handle_of(memory->context) == cuda::primary_context(gpu), producer_of(memory)};
}

std::unique_ptr<CudaBufferPainter> make_cuda_buffer_painter() {
  return std::make_unique<Painter>();
}

}  // namespace gsttorch
