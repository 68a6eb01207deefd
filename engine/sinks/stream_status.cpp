#include "engine/sinks/stream_status.hpp"

#include <glib.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

// A name must stay one level of a topic, and must not be a wildcard.
std::string topic_level(const std::string& name) {
  const std::unique_ptr<gchar, decltype(&g_free)> escaped(
      g_uri_escape_string(name.c_str(), " !\"$&'()*,:;<=>?@[\\]^`{|}", TRUE), g_free);
  return escaped.get();
}

std::string current_time_iso8601() {
  const std::unique_ptr<GDateTime, decltype(&g_date_time_unref)> now(
      g_date_time_new_from_unix_utc(g_get_real_time() / G_USEC_PER_SEC), g_date_time_unref);
  return std::unique_ptr<gchar, decltype(&g_free)>(g_date_time_format_iso8601(now.get()), g_free).get();
}

std::string state_json(const StreamState& state, const nlohmann::ordered_json& time) {
  const nlohmann::ordered_json json = {
      {"stream", state.stream}, {"state", state.state}, {"reason", state.reason}, {"time", time}};
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace

Status stream_status(const std::string& parent_topic, const StreamState& state) {
  const StreamState vanished{state.stream, "disconnected", "The process has died, or has lost the broker."};
  return {concat(parent_topic, '/', topic_level(state.stream)), state_json(state, current_time_iso8601()),
          state_json(vanished, nullptr)};
}

}  // namespace gsttorch
