#include "gst/publish/pipeline_watch.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

ObjectPtr<GstElement> outermost_bin_around(GstElement* element) {
  ObjectPtr<GstElement> top;
  while (GstObject* parent = gst_object_get_parent(GST_OBJECT(top ? top.get() : element))) {
    top.reset(GST_ELEMENT(parent));
  }
  return top;
}

ObjectPtr<GstBus> bus_of_pipeline_around(GstElement* element) {
  const ObjectPtr<GstElement> pipeline = outermost_bin_around(element);
  return ObjectPtr<GstBus>(pipeline ? gst_element_get_bus(pipeline.get()) : nullptr);
}

bool is_in_stopping_pipeline(GstElement* element) {
  const ObjectPtr<GstElement> pipeline = outermost_bin_around(element);
  if (!pipeline) return false;
  GST_OBJECT_LOCK(pipeline.get());
  const bool is_stopping = GST_STATE_NEXT(pipeline.get()) == GST_STATE_READY;
  GST_OBJECT_UNLOCK(pipeline.get());
  return is_stopping;
}

bool tells_that_pipeline_stopped(GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_STATE_CHANGED || !GST_IS_BIN(GST_MESSAGE_SRC(message))) return false;
  GstState reached = GST_STATE_VOID_PENDING;
  gst_message_parse_state_changed(message, nullptr, &reached, nullptr);
  return reached == GST_STATE_READY && !outermost_bin_around(GST_ELEMENT(GST_MESSAGE_SRC(message)));
}

}  // namespace

// A running handler may outlast its disconnection, so it shares ownership of this.
struct PipelineWatch::Shared {
  struct Check {
    ObjectPtr<GstElement> element;
    std::function<void()> work;
  };

  std::optional<Check> replace_check(std::optional<Check> next) {
    const std::scoped_lock lock(mutex);
    return std::exchange(check, std::move(next));
  }

  void run_check() noexcept {
    if (const std::optional<Check> due = replace_check(std::nullopt)) guarded(due->element.get(), due->work);
  }

  void finish(GstElement* pipeline) noexcept {
    std::unique_lock lock(mutex);
    const std::function<void()> due = std::exchange(after_stop, nullptr);
    lock.unlock();
    if (due && !has_failed) guarded(pipeline, due);
  }

  // It runs before the message joins the bus's queue, so an error that it posts gets there first.
  static void on_message(GstBus* /*bus*/, GstMessage* message, gpointer share) {
    Shared& self = **static_cast<std::shared_ptr<Shared>*>(share);
    self.has_message = true;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) self.has_failed = true;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS) self.run_check();
    if (tells_that_pipeline_stopped(message)) self.finish(GST_ELEMENT(GST_MESSAGE_SRC(message)));
  }

  GstElement* element = nullptr;
  std::atomic<bool> has_message{false};
  std::atomic<bool> has_failed{false};
  std::mutex mutex;
  std::optional<Check> check;
  std::function<void()> after_stop;
};

PipelineWatch::PipelineWatch(GstElement* element)
    : shared_(std::make_shared<Shared>()), bus_(bus_of_pipeline_around(element)) {
  shared_->element = element;
  if (!bus_) return;
  const auto release = [](gpointer share, GClosure* /*closure*/) {
    delete static_cast<std::shared_ptr<Shared>*>(share);
  };
  handler_ = g_signal_connect_data(bus_.get(), "sync-message", G_CALLBACK(Shared::on_message),
                                   new std::shared_ptr<Shared>(shared_), release, GConnectFlags{});
  gst_bus_enable_sync_message_emission(bus_.get());
}

PipelineWatch::~PipelineWatch() {
  shared_->replace_check(std::nullopt);
  if (!bus_) return;
  gst_bus_disable_sync_message_emission(bus_.get());
  g_signal_handler_disconnect(bus_.get(), handler_);
}

bool PipelineWatch::receives_messages() const {
  return shared_->has_message;
}

bool PipelineWatch::has_failed() const {
  return shared_->has_failed;
}

void PipelineWatch::check_at_end(std::function<void()> check) {
  ObjectPtr<GstElement> element(GST_ELEMENT(gst_object_ref(shared_->element)));
  shared_->replace_check(Shared::Check{std::move(element), std::move(check)});
  if (!receives_messages()) shared_->run_check();
}

void PipelineWatch::on_clean_stop(std::function<void()> work) {
  shared_->replace_check(std::nullopt);
  if (receives_messages() && is_in_stopping_pipeline(shared_->element)) {
    const std::scoped_lock lock(shared_->mutex);
    shared_->after_stop = std::move(work);
  } else if (!has_failed()) {
    work();
  }
}

}  // namespace gsttorch
