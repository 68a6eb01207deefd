#include "engine/core/log.hpp"

#include <atomic>

namespace gsttorch {
namespace {

std::atomic<const LogSink*> installed_log_sink = nullptr;

}  // namespace

void set_log_sink(const LogSink* sink) {
  installed_log_sink = sink;
}

const LogSink* log_sink() {
  return installed_log_sink;
}

}  // namespace gsttorch
