#include "apps/common/pipeline.hpp"

#include <memory>

#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

constexpr const char* kModelSubjectKey = "gst-torch-model-subject";

struct ParsedMessage {
  std::unique_ptr<GError, decltype(&g_error_free)> cause{nullptr, g_error_free};
  TextPtr detail;
};

ParsedMessage parse_message(GstMessage* message) {
  GError* cause = nullptr;
  gchar* detail = nullptr;
  gst_structure_get(gst_message_get_structure(message), "gerror", G_TYPE_ERROR, &cause, "debug", G_TYPE_STRING, &detail,
                    nullptr);
  return {.cause = {cause, g_error_free}, .detail = TextPtr(detail)};
}

Error::Kind kind_of(const GError& cause) {
  if (cause.domain == GST_STREAM_ERROR) return Error::Kind::bad_frame;
  if (cause.domain != GST_RESOURCE_ERROR) return Error::Kind::inference;
  switch (cause.code) {
    case GST_RESOURCE_ERROR_NOT_FOUND:
      return Error::Kind::missing_file;
    case GST_RESOURCE_ERROR_SETTINGS:
      return Error::Kind::bad_setting;
    case GST_RESOURCE_ERROR_FAILED:
      return Error::Kind::device;
    case GST_RESOURCE_ERROR_OPEN_WRITE:
    case GST_RESOURCE_ERROR_WRITE:
    case GST_RESOURCE_ERROR_NO_SPACE_LEFT:
      return Error::Kind::output;
    default:
      return Error::Kind::bad_file;
  }
}

const char* factory_name(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  return factory == nullptr ? GST_OBJECT_NAME(element) : GST_OBJECT_NAME(factory);
}

}  // namespace

ElementPtr make_element(const char* factory, const Properties& properties) {
  GstElement* made = gst_element_factory_make(factory, nullptr);
  if (made == nullptr) {
    throw Error(Error::Kind::bad_setting,
                concat("The GStreamer element ", factory, " is missing. Install the plugin that provides it."));
  }
  ElementPtr element(GST_ELEMENT(gst_object_ref_sink(made)));
  for (const auto& [name, value] : properties) set_property(element.get(), name, value);
  return element;
}

void set_property(GstElement* element, const std::string& name, const std::string& value) {
  GParamSpec* spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name.c_str());
  if (spec == nullptr || (spec->flags & G_PARAM_WRITABLE) == 0) {
    throw Error(Error::Kind::bad_setting, concat(factory_name(element), " has no property \"", name,
                                                 "\" to set. gst-inspect-1.0 ", factory_name(element), " lists them."));
  }
  if (spec->value_type == G_TYPE_STRING) {
    g_object_set(element, name.c_str(), value.c_str(), nullptr);  // Deserialising would remove quotes from a path.
    return;
  }
  GValue parsed = G_VALUE_INIT;
  const std::unique_ptr<GValue, decltype(&g_value_unset)> owned(g_value_init(&parsed, spec->value_type), g_value_unset);
  if (gst_value_deserialize(&parsed, value.c_str()) == FALSE || g_param_value_validate(spec, &parsed) != FALSE) {
    throw Error(Error::Kind::bad_setting, concat('"', value, "\" is not a valid value of ", name, ". gst-inspect-1.0 ",
                                                 factory_name(element), " shows its range."));
  }
  g_object_set_property(G_OBJECT(element), name.c_str(), &parsed);
}

GstElement* add_to_bin(GstElement* bin, ElementPtr element) {
  GstElement* added = element.release();
  gst_bin_add(GST_BIN(bin), added);
  gst_object_unref(added);
  return added;
}

void set_model_subject(GstElement* element, const std::string& subject) {
  g_object_set_data_full(G_OBJECT(element), kModelSubjectKey, g_strdup(subject.c_str()), g_free);
}

std::optional<std::string> model_subject_of(GstObject* sender) {
  const void* subject = sender == nullptr ? nullptr : g_object_get_data(G_OBJECT(sender), kModelSubjectKey);
  return subject == nullptr ? std::nullopt : std::optional<std::string>(static_cast<const char*>(subject));
}

std::string text_of(GstMessage* message) {
  return parse_message(message).cause->message;
}

ElementError::ElementError(const Error& error, GstObject* sender)
    : Error(error), sender_(ObjectPtr<GstObject>(sender == nullptr ? nullptr : GST_OBJECT(gst_object_ref(sender)))) {}

bool ElementError::comes_from(GstElement* element) const {
  return sender_ && element != nullptr && gst_object_has_as_ancestor(sender_.get(), GST_OBJECT(element)) != FALSE;
}

ElementError error_of(GstMessage* message) {
  const ParsedMessage parsed = parse_message(message);
  return {Error(kind_of(*parsed.cause), parsed.cause->message, parsed.detail ? parsed.detail.get() : ""),
          GST_MESSAGE_SRC(message)};
}

Pipeline::Pipeline()
    : pipeline_(GST_ELEMENT(gst_object_ref_sink(gst_pipeline_new(nullptr)))), bus_(gst_element_get_bus(get())) {}

Pipeline::~Pipeline() {
  gst_element_set_state(get(), GST_STATE_NULL);
  gst_bus_set_sync_handler(bus_.get(), nullptr, nullptr, nullptr);
}

GstElement* Pipeline::add(ElementPtr element) {
  return add_to_bin(get(), std::move(element));
}

GstElement* Pipeline::add(const char* factory, const Properties& properties) {
  return add(make_element(factory, properties));
}

void Pipeline::link(std::initializer_list<GstElement*> elements) {
  GstElement* before = nullptr;
  for (GstElement* element : elements) {
    if (before != nullptr && gst_element_link(before, element) == FALSE) {
      throw Error(Error::Kind::bad_setting, concat(factory_name(before), " cannot be linked to ", factory_name(element),
                                                   ". Check that all GStreamer plugins are of one release."));
    }
    before = element;
  }
}

void Pipeline::set_state(GstState state) {
  if (gst_element_set_state(get(), state) != GST_STATE_CHANGE_FAILURE) return;
  const MessagePtr message(gst_bus_pop_filtered(bus_.get(), GST_MESSAGE_ERROR));
  if (message) throw error_of(message.get());
  throw Error(Error::Kind::bad_setting, "The pipeline cannot start. Run with GST_DEBUG=2 to see why.");
}

MessagePtr Pipeline::next_message(std::chrono::milliseconds timeout) {
  MessagePtr message(gst_bus_timed_pop(bus_.get(), timeout.count() * GST_MSECOND));
  throw_kept_exception();
  if (message && GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR) throw error_of(message.get());
  return message;
}

void Pipeline::intercept_messages(std::function<bool(GstMessage*)> take) {
  take_ = std::move(take);
  const auto handle = [](GstBus* /*bus*/, GstMessage* message, gpointer data) {
    auto* self = static_cast<Pipeline*>(data);
    try {
      if (!self->take_(message)) return GST_BUS_PASS;
    } catch (...) {
      self->keep_exception();
    }
    gst_message_unref(message);
    return GST_BUS_DROP;
  };
  gst_bus_set_sync_handler(bus_.get(), handle, this, nullptr);
}

void Pipeline::watch_buffers(GstElement* element, const char* pad, std::function<void(GstPad*, GstBuffer*)> see) {
  using Watch = std::pair<Pipeline*, decltype(see)>;
  const auto call = [](GstPad* watched, GstPadProbeInfo* info, gpointer data) {
    const auto& [self, work] = *static_cast<Watch*>(data);
    try {
      work(watched, GST_PAD_PROBE_INFO_BUFFER(info));
    } catch (...) {
      self->keep_exception();
    }
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(ObjectPtr<GstPad>(gst_element_get_static_pad(element, pad)).get(), GST_PAD_PROBE_TYPE_BUFFER, call,
                    new Watch(this, std::move(see)), [](gpointer data) { delete static_cast<Watch*>(data); });
}

void Pipeline::stop() {
  gst_element_set_state(get(), GST_STATE_NULL);
  throw_kept_exception();
}

void Pipeline::keep_exception() noexcept {
  const std::scoped_lock lock(mutex_);
  if (!exception_) exception_ = std::current_exception();
}

void Pipeline::throw_kept_exception() {
  const std::scoped_lock lock(mutex_);
  if (exception_) std::rethrow_exception(exception_);
}

}  // namespace gsttorch::app
