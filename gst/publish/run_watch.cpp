#include "gst/publish/run_watch.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "gst/common/messages.hpp"

namespace gsttorch {
namespace {

ObjectPtr<GstBus> bus_of_pipeline_around(GstElement* element) {
  ObjectPtr<GstObject> top(gst_object_get_parent(GST_OBJECT(element)));
  if (!top) return nullptr;
  while (GstObject* parent = gst_object_get_parent(top.get())) top.reset(parent);
  return ObjectPtr<GstBus>(gst_element_get_bus(GST_ELEMENT(top.get())));
}

}  // namespace

// A handler that is running may outlast its disconnection, so it owns a share of this.
struct RunWatch::Shared {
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

  // It runs before the message joins the bus's queue, so an error that it posts gets there first.
  static void on_message(GstBus* /*bus*/, GstMessage* message, gpointer share) {
    Shared& self = **static_cast<std::shared_ptr<Shared>*>(share);
    self.has_heard = true;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) self.has_failed = true;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS) self.run_check();
  }

  GstElement* element = nullptr;
  std::atomic<bool> has_heard{false};
  std::atomic<bool> has_failed{false};
  std::mutex mutex;
  std::optional<Check> check;
};

RunWatch::RunWatch(GstElement* element) : shared_(std::make_shared<Shared>()), bus_(bus_of_pipeline_around(element)) {
  shared_->element = element;
  if (!bus_) return;
  const auto release = [](gpointer share, GClosure* /*closure*/) {
    delete static_cast<std::shared_ptr<Shared>*>(share);
  };
  handler_ = g_signal_connect_data(bus_.get(), "sync-message", G_CALLBACK(Shared::on_message),
                                   new std::shared_ptr<Shared>(shared_), release, GConnectFlags{});
  gst_bus_enable_sync_message_emission(bus_.get());
}

RunWatch::~RunWatch() {
  shared_->replace_check(std::nullopt);
  if (!bus_) return;
  gst_bus_disable_sync_message_emission(bus_.get());
  g_signal_handler_disconnect(bus_.get(), handler_);
}

bool RunWatch::hears_pipeline() const {
  return shared_->has_heard;
}

bool RunWatch::has_failed() const {
  return shared_->has_failed;
}

void RunWatch::check_at_end(std::function<void()> check) {
  ObjectPtr<GstElement> element(GST_ELEMENT(gst_object_ref(shared_->element)));
  shared_->replace_check(Shared::Check{std::move(element), std::move(check)});
  if (!hears_pipeline()) shared_->run_check();
}

}  // namespace gsttorch
