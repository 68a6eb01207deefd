// RAII for the CUDA runtime. Everything acts on the calling thread's current context, and throws cuda::Failure. An
// object is thread-safe only if its comment says so.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "engine/core/space.hpp"

struct CUctx_st;
struct CUgraphExec_st;

namespace gsttorch::cuda {

class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& text, int status = 0) : std::runtime_error(text), status_(status) {}
  int status() const { return status_; }  // A cudaError_t.

 private:
  int status_;
};

class OutOfMemory : public Failure {
 public:
  using Failure::Failure;

  // Bytes at the time of the failure, if known.
  std::optional<std::size_t> needed;
  std::optional<std::size_t> free;
};

struct Survey {
  int devices = 0;
  std::string obstacle;  // The driver's reason, if there are no devices.
};

// Counts the GPUs. Safe on a machine with no driver.
Survey survey();

// Returns 10 * major + minor, such as 90 for Hopper.
int compute_capability(int device);

// The context that LibTorch uses. It stays alive until the process ends.
CUctx_st* primary_context(int device);

// Pushes a context for a scope, and pops it afterwards.
class ContextScope {
 public:
  explicit ContextScope(CUctx_st* context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
};

// Holds an object that is always created, used and destroyed with the given context current, on any thread.
template <class T>
class InContext {
 public:
  explicit InContext(CUctx_st* context) : context_(context) {
    const ContextScope scope(context_);
    object_ = std::make_unique<T>();
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

  ~InContext() {
    try {
      const ContextScope scope(context_);
      object_.reset();
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): a lost context took its memory with it.
    }
  }

  template <class Work>
  auto use(const Work& work) const {
    const ContextScope scope(context_);
    return work(*object_);
  }

 private:
  CUctx_st* context_;
  std::unique_ptr<T> object_;
};

// A non-blocking stream, which never synchronises with the default stream.
class Stream {
 public:
  enum class Priority : std::uint8_t { normal, urgent };
  explicit Stream(Priority priority = Priority::normal);

  StreamHandle get() const { return handle_.get(); }

 private:
  std::unique_ptr<CUstream_st, void (*)(StreamHandle)> handle_;
};

// Borrows a stream from a pool. cuBLAS keeps a workspace for every stream that it has seen, so streams that LibTorch
// may use are reused instead of destroyed. The GPU's primary context must be current. Thread-safe.
std::shared_ptr<Stream> lease_stream(int gpu);

class Event {
 public:
  enum class Use : std::uint8_t { ordering, timing };
  explicit Event(Use use = Use::ordering);

  EventHandle get() const { return handle_.get(); }
  void record(StreamHandle stream) const;
  // Blocks without spinning until the stream has reached the last record().
  void wait() const;
  // Waits for all work that is now in the stream.
  void drain(StreamHandle stream) const;

 private:
  std::unique_ptr<CUevent_st, void (*)(EventHandle)> handle_;
};

// Makes later work in the stream wait for the event. The host does not wait.
void order_after(StreamHandle stream, EventHandle event);

// An instantiated CUDA graph, made by stream capture.
class Graph {
 public:
  // Until end_capture() or abandon_capture(), work that this thread enqueues in the stream is captured instead of run.
  static void begin_capture(StreamHandle stream);
  static Graph end_capture(StreamHandle stream);
  static void abandon_capture(StreamHandle stream) noexcept;

  void launch(StreamHandle stream) const;

 private:
  explicit Graph(CUgraphExec_st* handle);
  std::unique_ptr<CUgraphExec_st, void (*)(CUgraphExec_st*)> handle_;
};

}  // namespace gsttorch::cuda
