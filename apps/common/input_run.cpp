#include "apps/common/input_run.hpp"

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "apps/common/console.hpp"
#include "apps/common/sources.hpp"
#include "engine/core/text.hpp"
#include "engine/core/utf8.hpp"

namespace gsttorch::app {
namespace {

// Time is counted in waits for the bus, which leaves out the time for which the command was suspended.
constexpr std::chrono::milliseconds kBusTick(100);
constexpr int kStallTicks = 300;
constexpr int kEndingTicks = 600;

class InputRun {
 public:
  InputRun(const Input& input, Progress::Bar& bar) : input_(input), bar_(bar) {}

  InputRunResult run(const Properties& camera, const std::function<std::unique_ptr<InputJob>()>& make_job,
                     const std::function<bool()>& should_stop) {
    attempt([&] {
      job_ = make_job();
      source_ = pipeline_->add(make_source(input_, camera));
      pipeline_->watch_buffers(source_, "src",
                               [&bar = bar_](GstPad* /*pad*/, GstBuffer* /*frame*/) { bar.add_frame(); });
      job_->build(*pipeline_, source_);
      pipeline_->set_state(GST_STATE_PLAYING);
      has_started_ = true;
      await_end(should_stop);
      if (pipeline_) pipeline_->stop();
    });
    pipeline_.reset();
    source_ = nullptr;
    result_.outcome.frames = bar_.frames();
    if (result_.outcome.state != Outcome::State::failed) judge();
    if (job_ && has_started_) attempt([&] { job_->finish(result_.outcome); });
    return result_;
  }

 private:
  template <class Work>
  void attempt(const Work& work) {
    try {
      work();
    } catch (const ElementError& error) {
      if (error.comes_from(source_)) return fail(problem_.empty() ? source_problem(input_, error) : problem_);
      const std::string subject = model_subject_of(error.sender()).value_or("");
      note(
          Error(error.kind(), concat(subject, subject.empty() ? "" : ": ", without_name(error.what())), error.detail()),
          !has_started_ && error.kind() != Error::Kind::output);
    } catch (const Error& error) {
      note(error, false);
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }

  void note(const Error& error, bool is_fatal) {
    if (is_fatal || error.kind() == Error::Kind::bad_setting || error.kind() == Error::Kind::device) {
      result_.fatal = std::make_exception_ptr(Error(error.kind(), without_name(error.what()), error.detail()));
    }
    fail(without_name(error.what()));
  }

  void fail(const std::string& problem) {
    if (result_.outcome.state == Outcome::State::failed) return;
    result_.outcome.state = Outcome::State::failed;
    result_.outcome.problem = problem;
  }

  // A filter starts each message with its stream's name.
  std::string without_name(const std::string& text) const {
    const std::string start = as_utf8(input_.shown) + ": ";
    return text.starts_with(start) ? text.substr(start.size()) : text;
  }

  void await_end(const std::function<bool()>& should_stop) {
    for (;;) {
      if (should_stop()) ask_to_end();
      const MessagePtr message = next_message();
      if (!message) {
        if (is_stuck()) return abandon();
      } else {
        handle(message.get());
        if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_EOS) return;
      }
    }
  }

  // If a camera fails after some frames, those are still worth their outputs.
  MessagePtr next_message() {
    try {
      return pipeline_->next_message(kBusTick);
    } catch (const ElementError& error) {
      if (!input_.is_live() || !error.comes_from(source_) || bar_.frames() == 0) throw;
      if (problem_.empty()) problem_ = source_problem(input_, error);
      ask_to_end();
      return nullptr;
    }
  }

  void ask_to_end() {
    if (!std::exchange(is_ending_, true)) gst_element_send_event(pipeline_->get(), gst_event_new_eos());
  }

  void handle(GstMessage* message) {
    const bool is_from_source = GST_MESSAGE_SRC(message) != nullptr &&
                                gst_object_has_as_ancestor(GST_MESSAGE_SRC(message), GST_OBJECT(source_)) != FALSE;
    if (is_from_source && gst_message_has_name(message, "file-done") != FALSE) {
      has_read_all_ = true;
      problem_ = gst_structure_get_string(gst_message_get_structure(message), "reason");
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_LATENCY) {
      gst_bin_recalculate_latency(GST_BIN(pipeline_->get()));
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) {
      show_warning(message, is_from_source);
    }
    job_->handle_message(message);
  }

  // torchfilesrc's warning repeats its file-done message.
  void show_warning(GstMessage* message, bool is_from_source) const {
    if (is_from_source) {
      if (input_.is_live()) warn(concat(input_.shown, ": ", camera_message(input_, text_of(message))));
    } else if (!model_subject_of(GST_MESSAGE_SRC(message))) {
      warn_once(without_name(text_of(message)));
    }
  }

  // GStreamer calls an idle probe at once if no frame is being pushed, and otherwise when the push ends.
  bool is_pushing() {
    const auto note_idle = [](GstPad* /*pad*/, GstPadProbeInfo* /*info*/, gpointer awaits_idle) {
      *static_cast<std::atomic<bool>*>(awaits_idle) = false;
      return GST_PAD_PROBE_REMOVE;
    };
    if (!awaits_idle_.exchange(true)) {
      const ObjectPtr<GstPad> pad(gst_element_get_static_pad(source_, "src"));
      gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_IDLE, note_idle, &awaits_idle_, nullptr);
    }
    return awaits_idle_;
  }

  // A source that waits for a slow model or a slow reader is not stuck, and neither is a camera that is off.
  bool is_stuck() {
    const bool has_moved = std::exchange(last_frames_, bar_.frames()) != bar_.frames();
    const bool may_rest = has_read_all_ || (input_.is_live() && !is_ending_);
    quiet_ticks_ = has_moved || may_rest || is_pushing() ? 0 : quiet_ticks_ + 1;
    return quiet_ticks_ > (is_ending_ ? kEndingTicks : kStallTicks);
  }

  // Nothing can end a thread that hangs in a demuxer, so a pipeline that will not stop is left behind with its job.
  // Its filters stop before its source, so none of them calls the job again.
  void abandon() {
    fail("Reading it got stuck. It may be damaged.");
    std::packaged_task<void()> stop([pipeline = std::move(pipeline_)]() mutable { pipeline.reset(); });
    const std::future<void> stopped = stop.get_future();
    std::thread(std::move(stop)).detach();
    if (stopped.wait_for(std::chrono::seconds(5)) == std::future_status::ready) return;
    static std::mutex mutex;
    static auto* const left_behind = new std::vector<std::unique_ptr<InputJob>>();
    const std::scoped_lock lock(mutex);
    left_behind->push_back(std::move(job_));
  }

  void judge() {
    Outcome& outcome = result_.outcome;
    outcome.problem = problem_;
    if (!problem_.empty()) {
      outcome.state = outcome.frames > 0 ? Outcome::State::damaged : Outcome::State::failed;
    } else if (input_.is_live() && outcome.frames == 0) {
      fail("It gave no frame.");
    } else {
      outcome.state = input_.is_live() || has_read_all_ ? Outcome::State::done : Outcome::State::cut_short;
    }
  }

  const Input& input_;
  Progress::Bar& bar_;
  std::atomic<bool> awaits_idle_{false};
  std::unique_ptr<InputJob> job_;
  std::unique_ptr<Pipeline> pipeline_ = std::make_unique<Pipeline>();
  GstElement* source_ = nullptr;
  InputRunResult result_;
  std::string problem_;  // What the source has reported.
  bool has_started_ = false;
  bool has_read_all_ = false;
  bool is_ending_ = false;
  std::uint64_t last_frames_ = 0;
  int quiet_ticks_ = 0;
};

}  // namespace

InputRunResult run_input(const Input& input, const Properties& camera,
                         const std::function<std::unique_ptr<InputJob>()>& make_job, Progress::Bar& bar,
                         const std::function<bool()>& should_stop) {
  return InputRun(input, bar).run(camera, make_job, should_stop);
}

}  // namespace gsttorch::app
