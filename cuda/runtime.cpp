#include "cuda/runtime.hpp"

#include <map>
#include <mutex>

#include "cuda/driver.hpp"

namespace gsttorch::cuda {
namespace {

struct Driver {
  decltype(cuDevicePrimaryCtxRetain)* retain = driver_function<CUresult(CUcontext*, int)>("cuDevicePrimaryCtxRetain");
  decltype(cuCtxPushCurrent)* push = driver_function<CUresult(CUcontext)>("cuCtxPushCurrent");
  decltype(cuCtxPopCurrent)* pop = driver_function<CUresult(CUcontext*)>("cuCtxPopCurrent");
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

}  // namespace

Survey survey() {
  Survey found;
  if (const cudaError_t status = cudaGetDeviceCount(&found.devices); status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    int driver_version = 0;
    static_cast<void>(cudaDriverGetVersion(&driver_version));
    return {0, driver_version == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(status)};
  }
  return found;
}

int compute_capability(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "asking about the GPU");
  return properties.major * 10 + properties.minor;
}

CUctx_st* primary_context(int device) {
  static std::mutex mutex;
  static std::map<int, CUcontext> retained;
  const std::scoped_lock lock(mutex);
  CUcontext& context = retained[device];
  if (context == nullptr) {
    int devices = 0;
    check(cudaGetDeviceCount(&devices), "starting the driver");
    check_driver(driver().retain(&context, device), "opening the GPU");
  }
  return context;
}

ContextScope::ContextScope(CUctx_st* context) {
  check_driver(driver().push(context), "entering a context");
}

// NOLINTNEXTLINE(bugprone-exception-escape): driver() throws only at its first call, which the constructor made.
ContextScope::~ContextScope() {
  driver().pop(nullptr);
}

Stream::Stream(Priority priority) : handle_(nullptr, [](StreamHandle stream) { cudaStreamDestroy(stream); }) {
  int normal = 0;
  int urgent = 0;
  check(cudaDeviceGetStreamPriorityRange(&normal, &urgent), "creating a stream");
  StreamHandle stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority == Priority::urgent ? urgent : normal),
        "creating a stream");
  handle_.reset(stream);
}

std::shared_ptr<Stream> lease_stream(int gpu) {
  static std::mutex mutex;
  // Never destroyed, because the driver may shut down first.
  static auto* const idle = new std::multimap<int, Stream*>;
  const std::scoped_lock lock(mutex);
  const auto found = idle->extract(gpu);
  return {found ? found.mapped() : new Stream, [gpu](Stream* returned) {
            const std::scoped_lock relock(mutex);
            idle->emplace(gpu, returned);
          }};
}

Event::Event(Use use) : handle_(nullptr, [](EventHandle event) { cudaEventDestroy(event); }) {
  EventHandle event = nullptr;
  check(cudaEventCreateWithFlags(
            &event, use == Use::timing ? cudaEventDefault : cudaEventBlockingSync | cudaEventDisableTiming),
        "creating an event");
  handle_.reset(event);
}

void Event::record(StreamHandle stream) const {
  check(cudaEventRecord(get(), stream), "recording an event");
}

void Event::wait() const {
  check(cudaEventSynchronize(get()), "running its work");
}

void Event::drain(StreamHandle stream) const {
  record(stream);
  wait();
}

void order_after(StreamHandle stream, EventHandle event) {
  check(cudaStreamWaitEvent(stream, event), "ordering two streams");
}

Graph::Graph(CUgraphExec_st* handle) : handle_(handle, [](CUgraphExec_st* graph) { cudaGraphExecDestroy(graph); }) {}

void Graph::begin_capture(StreamHandle stream) {
  // The capture mode is thread-local, so that decoders on other threads can still allocate.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting to record a graph");
}

Graph Graph::end_capture(StreamHandle stream) {
  cudaGraph_t recorded = nullptr;
  check(cudaStreamEndCapture(stream, &recorded), "recording a graph");
  cudaGraphExec_t executable = nullptr;
  const cudaError_t status = cudaGraphInstantiate(&executable, recorded);
  cudaGraphDestroy(recorded);
  check(status, "preparing a graph");
  return Graph(executable);
}

void Graph::abandon_capture(StreamHandle stream) noexcept {
  cudaGraph_t recorded = nullptr;
  if (cudaStreamEndCapture(stream, &recorded) == cudaSuccess) cudaGraphDestroy(recorded);
  static_cast<void>(cudaGetLastError());
}

void Graph::launch(StreamHandle stream) const {
  check(cudaGraphLaunch(handle_.get(), stream), "replaying a graph");
}

}  // namespace gsttorch::cuda
