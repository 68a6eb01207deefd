// The base class of the video sources.
#pragma once

#include <memory>
#include <mutex>

#include "gst/base/element_base.hpp"
#include "gst/base/source/source_thread.hpp"

namespace gsttorch {

// A source has one pad of raw video, and cannot seek. It runs a new SourceThread from each start to the next stop.
class SourceElement : public ElementBase {
 public:
  static void add_pad_templates(GstElementClass* type);

  explicit SourceElement(GstElement* self);
  ~SourceElement() override { stop_thread(); }
  SourceElement(const SourceElement&) = delete;
  SourceElement& operator=(const SourceElement&) = delete;

  GstStateChangeReturn change_state(GstStateChange change) final;
  // Only EOS is handled.
  bool send_event(EventPtr event) final;

 protected:
  // A class whose thread uses its members calls this in its destructor, since an application may skip the stop.
  void stop_thread();

 private:
  // This is called from READY to PAUSED. It throws an Error for unusable settings, which fails the state change.
  virtual std::unique_ptr<SourceThread> make_thread(SourcePad& pad) = 0;

  static gboolean on_query(GstPad* pad, GstObject* parent, GstQuery* query);
  std::shared_ptr<SourceThread> thread() const;

  SourcePad pad_;
  mutable std::mutex thread_mutex_;
  std::shared_ptr<SourceThread> thread_;  // It is set in PAUSED and PLAYING.
};

}  // namespace gsttorch
