#include "gst/base/messages.hpp"
#include "gst/base/log.hpp"

#include <utility>

#include "cuda/runtime.hpp"
#include "engine/core/error.hpp"
#include "engine/model/file_kind.hpp"
#include "engine/tasks/wrong_element.hpp"
#include "gst/base/stream_label.hpp"

namespace gsttorch {
namespace {

using Code = std::pair<GQuark, int>;

Code code_for(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::missing_file:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND};
    case Error::Kind::bad_file:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_READ};
    case Error::Kind::bad_setting:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS};
    case Error::Kind::bad_frame:
      return {GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT};
    case Error::Kind::device:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED};
    case Error::Kind::output:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_WRITE};
    case Error::Kind::inference:
      break;
  }
  return {GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_FAILED};
}

// Paths and labels need not be UTF-8, but messages must be. A file's name must not break a log's line.
TextPtr about_stream(GstElement* element, const char* text) noexcept {
  const TextPtr stream = StreamLabel::of(element);
  TextPtr valid(g_utf8_make_valid(text, -1));
  if (*stream == '\0') return valid;
  return TextPtr(g_strconcat(g_strdelimit(stream.get(), "\n\r\x1B", '?'), ": ", valid.get(), nullptr));
}

void post(GstElement* element, GstMessageType type, Code code, const char* text, const char* detail,
          GstStructure* fields = nullptr) noexcept {
  GST_CAT_LEVEL_LOG(log_category(element), type == GST_MESSAGE_ERROR ? GST_LEVEL_ERROR : GST_LEVEL_WARNING, element,
                    "%s", text);
  gst_element_message_full_with_details(element, type, code.first, code.second, about_stream(element, text).release(),
                                        g_utf8_make_valid(detail, -1), __FILE__, "post", __LINE__, fields);
}

}  // namespace

void post_info(GstElement* element, const std::string& text) {
  // gst-launch prints only the debug text of an info message.
  const TextPtr named = about_stream(element, text.c_str());
  GError* info = g_error_new_literal(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS, named.get());
  ElementLog(element).info(text);
  gst_element_post_message(element, gst_message_new_info(GST_OBJECT(element), info, named.get()));
  g_error_free(info);
}

void post_warning(GstElement* element, const std::string& text) {
  post(element, GST_MESSAGE_WARNING, code_for(Error::Kind::bad_setting), text.c_str(), "");
}

void post_warning(GstElement* element, GQuark domain, int code, const std::string& text) {
  post(element, GST_MESSAGE_WARNING, {domain, code}, text.c_str(), "");
}

void post_flow_error(GstElement* element, GstFlowReturn flow) {
  gst_element_message_full_with_details(
      element, GST_MESSAGE_ERROR, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED,
      about_stream(element, "Internal data stream error.").release(),
      g_strdup_printf("streaming stopped, reason %s (%d)", gst_flow_get_name(flow), flow), __FILE__, "post", __LINE__,
      gst_structure_new("details", "flow-return", G_TYPE_INT, flow, nullptr));
}

void post_current_exception(GstElement* element) noexcept {
  const Code unforeseen{GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_FAILED};
  try {
    throw;
  } catch (const NotAModel& error) {
    post(element, GST_MESSAGE_ERROR, code_for(error.kind()), error.what(), error.detail().c_str(),
         gst_structure_new("details", "file-kind", G_TYPE_STRING, name_of(error.file_kind()), nullptr));
  } catch (const WrongElement& error) {
    post(element, GST_MESSAGE_ERROR, code_for(error.kind()), error.what(), error.detail().c_str(),
         gst_structure_new("details", "element", G_TYPE_STRING, error.element(), nullptr));
  } catch (const Error& error) {
    post(element, GST_MESSAGE_ERROR, code_for(error.kind()), error.what(), error.detail().c_str());
  } catch (const cuda::Failure& failure) {
    gchar* text = g_strdup_printf("%s. Check the GPU with nvidia-smi, or set device=cpu.", failure.what());
    post(element, GST_MESSAGE_ERROR, code_for(Error::Kind::device), text, "");
    g_free(text);
  } catch (const std::exception& problem) {
    post(element, GST_MESSAGE_ERROR, unforeseen, problem.what(), "");
  } catch (...) {
    post(element, GST_MESSAGE_ERROR, unforeseen, "An unknown exception was thrown.", "");
  }
}

}  // namespace gsttorch
