// Builds filesrc ! demuxer ! parser ! decoder for the first video track of a file.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "gst/base/owned.hpp"
#include "gst/camera/decoders.hpp"
#include "gst/files/loss_check.hpp"

namespace gsttorch::files {

// What earlier attempts at a file have shown.
struct ChainChoices {
  camera::FailedDecoders failed;
  bool converts = false;  // Downstream does not take the decoder's own pixel format.
};

// decodebin and parsebin will not do. They lose the error of a demuxer that fails at once and then wait for ever, they
// wait for sound tracks, and they follow a playlist onto the network. Here there is no queue, so one thread does it
// all.
class DecodeChain {
 public:
  // `give_up` is told, on any thread, why no frames will come.
  DecodeChain(GstBin* bin, GstPad* output, ChainChoices choices, LossCheck& losses,
              std::function<void(const std::string&)> give_up);

  void open(const std::string& path, GstCaps* container);
  // No element is added after this.
  void close();
  // Has the decoder give the frames that it still holds.
  void drain();

  // Empty until there is one.
  std::string decoder_name() const;
  bool has_video() const { return has_video_; }
  // Whether every thread has stopped for good. Each is known by its stream-status messages.
  bool is_at_rest() const;
  void note_thread(GstMessage* status);
  // While this holds for a thread, its errors and its EOS are not the file's.
  bool is_being_built() const { return builder_ == std::this_thread::get_id(); }

 private:
  friend struct DecodeChainCallbacks;

  void watch(GstPad* pad);
  void plug(GstPad* pad, GstCaps* caps);
  void add_demuxer(GstPad* pad, GstElementFactory* factory);
  void add_video_parts(GstPad* pad, GstCaps* caps);
  void add_decoder(GstCaps* caps);
  void put_first(GstElement* part);
  bool passes_end_of(GstPad* pad);

  GstBin* bin_;
  GstPad* output_;
  const ChainChoices choices_;
  LossCheck& losses_;
  const std::function<void(const std::string&)> give_up_;
  std::atomic<bool> has_video_{false};
  std::atomic<GstPad*> track_{nullptr};  // The demuxer's pad that is decoded.
  std::atomic<std::thread::id> builder_;

  mutable std::recursive_mutex mutex_;  // Held while elements are added, which may add pads.
  bool is_closed_ = false;
  int demuxers_ = 0;
  bool has_all_tracks_ = false;
  ObjectPtr<GstPad> next_track_;  // The video of the next program, where MPEG-TS recordings were joined.
  ObjectPtr<GstPad> input_;       // The first of the parts' pads.
  std::vector<GstElement*> parts_;
  std::string decoder_name_;

  mutable std::mutex threads_mutex_;        // Nothing waits while it is held.
  std::vector<ObjectPtr<GstPad>> threads_;  // The pads that have had a task.
};

}  // namespace gsttorch::files
