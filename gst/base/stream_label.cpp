#include "gst/base/stream_label.hpp"

#include "gst/base/messages.hpp"
#include "gst/base/upstream.hpp"

namespace gsttorch {
namespace {

constexpr const char* kGivenNameQuery = "GstTorchGivenStreamName";

GQuark label_quark() {
  static const GQuark quark = g_quark_from_static_string("gst-torch-stream-label");
  return quark;
}

std::string text_property(GstElement* element, const char* name) {
  const GParamSpec* spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);
  if (spec == nullptr || spec->value_type != G_TYPE_STRING || (spec->flags & G_PARAM_READABLE) == 0) return {};
  gchar* value = nullptr;
  g_object_get(element, name, &value, nullptr);
  const TextPtr owned(value);
  return owned ? owned.get() : "";
}

// Removes an address's login and parameters. A password may hold any character, so the result is empty if those two
// cannot be told apart.
std::string without_secrets(const std::string& location) {
  const std::size_t scheme = location.find("://");
  if (scheme == std::string::npos) return location.starts_with("data:") ? "" : location;
  const std::size_t login_end = location.rfind('@');
  const std::size_t start = login_end == std::string::npos ? scheme + 3 : login_end + 1;
  const std::size_t end = location.find_first_of("?#;&= ", scheme);
  return end < start ? "" : location.substr(0, scheme + 3) + location.substr(start, end - start);
}

// Returns null where several streams have been merged.
ObjectPtr<GstElement> only_source(GstPad* sink_pad) {
  constexpr int kMaxSteps = 1000;  // A pipeline may hold a loop.
  ObjectPtr<GstPad> peer(gst_pad_get_peer(sink_pad));
  for (int step = 0; peer && step < kMaxSteps; ++step) {
    ObjectPtr<GstElement> element(gst_pad_get_parent_element(peer.get()));
    const std::vector<ObjectPtr<GstPad>> inputs = inputs_of(peer.get());
    if (inputs.empty() || (element && GST_IS_URI_HANDLER(element.get()))) return element;
    peer.reset(inputs.size() == 1 ? gst_pad_get_peer(inputs.front().get()) : nullptr);
  }
  return nullptr;
}

std::string source_location(GstPad* sink_pad) {
  const ObjectPtr<GstElement> source = only_source(sink_pad);
  if (!source) return {};
  for (const char* property : {"stream-name", "location", "uri", "device"}) {
    if (const std::string text = text_property(source.get(), property); !text.empty()) return without_secrets(text);
  }
  return {};
}

// The stream-name query does not help here, since a torchpublish with no stream-name answers it with its element name.
std::string given_name(GstElement* element, GstPad* source_pad) {
  if (std::string own = text_property(element, "stream-name"); !own.empty()) return own;
  const QueryPtr query(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kGivenNameQuery)));
  if (gst_pad_peer_query(source_pad, query.get()) == FALSE) return {};
  const char* name = gst_structure_get_string(gst_query_get_structure(query.get()), "name");
  return name != nullptr ? name : "";
}

const std::string& name_or_place(const StreamOrigin& origin) {
  return origin.name.empty() ? origin.place : origin.name;
}

}  // namespace

StreamLabel::StreamLabel(GstElement* element, GstPad* sink_pad, GstPad* source_pad)
    : element_(element), sink_pad_(sink_pad), source_pad_(source_pad) {
  g_object_set_qdata(G_OBJECT(element), label_quark(), this);
  const auto watch = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
    auto* label = static_cast<StreamLabel*>(data);
    guarded(label->element_, [&] { label->follow_output(GST_PAD_PROBE_INFO_EVENT(info)); });
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(source_pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, watch, this, nullptr);
}

StreamLabel::~StreamLabel() {
  g_object_set_qdata(G_OBJECT(element_), label_quark(), nullptr);
}

void StreamLabel::refresh() {
  std::string given = given_name(element_, source_pad_);
  std::string location = source_location(sink_pad_);
  const std::scoped_lock lock(mutex_);
  given_ = std::move(given);
  location_ = std::move(location);
}

void StreamLabel::set_origin(const StreamOrigin& origin) {
  const std::scoped_lock lock(mutex_);
  arriving_ = name_or_place(origin);
}

void StreamLabel::forget_origin() {
  const std::scoped_lock lock(mutex_);
  arriving_.clear();
  leaving_.clear();
  pusher_ = {};
}

void StreamLabel::follow_output(GstEvent* event) {
  std::optional<StreamOrigin> origin;
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
    origin.emplace();
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_CUSTOM_DOWNSTREAM_STICKY) {
    const TextPtr id(gst_pad_get_stream_id(source_pad_));
    origin = parse_origin_event(event, id ? id.get() : "");
  }
  if (!origin) return;
  const std::scoped_lock lock(mutex_);
  leaving_ = name_or_place(*origin);
  pusher_ = std::this_thread::get_id();
}

bool StreamLabel::answer(GstQuery* query) const {
  const GstStructure* asked = GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM ? gst_query_get_structure(query) : nullptr;
  if (asked == nullptr || gst_structure_has_name(asked, kGivenNameQuery) == FALSE) return false;
  const TextPtr name(g_utf8_make_valid(text_property(element_, "stream-name").c_str(), -1));
  if (*name == '\0') return false;
  gst_structure_set(gst_query_writable_structure(query), "name", G_TYPE_STRING, name.get(), nullptr);
  return true;
}

TextPtr StreamLabel::of(GstElement* element) noexcept {
  auto* label = static_cast<StreamLabel*>(g_object_get_qdata(G_OBJECT(element), label_quark()));
  if (label == nullptr) return TextPtr(g_strdup(""));
  const std::scoped_lock lock(label->mutex_);
  const bool pushes = std::this_thread::get_id() == label->pusher_ && !label->leaving_.empty();
  const std::string& origin = pushes ? label->leaving_ : label->arriving_;
  const std::string& known = origin.empty() ? label->location_ : origin;
  return TextPtr(g_utf8_make_valid((label->given_.empty() ? known : label->given_).c_str(), -1));
}

}  // namespace gsttorch
