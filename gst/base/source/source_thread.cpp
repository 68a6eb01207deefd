#include "gst/base/source/source_thread.hpp"

#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {

void SourceThread::start() {
  thread_ = std::thread([this] { run(); });
}

void SourceThread::stop() {
  if (!thread_.joinable()) return;
  monitor_.change([&] {
    is_stopping_ = true;
    interrupt(GST_FLOW_FLUSHING);
  });
  // When only this element is stopped, it takes a flush to get its thread back from a blocked downstream.
  constexpr std::chrono::milliseconds kFlushDelay(500);
  ObjectPtr<GstPad> flushed;
  while (!monitor_.wait_until(Monitor::Clock::now() + kFlushDelay, [&] { return has_finished_; })) {
    if (flushed || !pad_.is_inside_downstream()) continue;
    flushed.reset(gst_pad_get_peer(pad_.get()));
    if (flushed) gst_pad_send_event(flushed.get(), gst_event_new_flush_start());
  }
  thread_.join();
  if (!flushed) return;
  gst_pad_send_event(flushed.get(), gst_event_new_flush_stop(FALSE));
  ElementLog(element()).info("Downstream was blocked, and was flushed to let this element stop");
}

void SourceThread::end_stream() {
  monitor_.change([&] {
    is_ending_ = true;
    interrupt(GST_FLOW_EOS);
  });
}

void SourceThread::run() {
  guarded(element(), [&] { produce(); });
  guarded(element(), [&] {
    finish();
    // No EOS follows an error, but the application may still ask for one to have its files finished.
    monitor_.wait([&] { return is_interrupted(); });
    if (!monitor_.read([&] { return is_stopping_; })) push_eos();
  });
  monitor_.change([&] { has_finished_ = true; });
}

}  // namespace gsttorch
