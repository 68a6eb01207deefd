#include "apps/inspect/inspect.hpp"

#include <glib.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <string>

#include "apps/common/exit_status.hpp"
#include "apps/common/interrupt.hpp"
#include "apps/inspect/report.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

void print_report(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) return;  // The reader, such as head, has all that it wants.
  const char* cause = g_strerror(errno);
  throw Error(Error::Kind::output, concat("Cannot write to standard output: ", cause, '.'));
}

void inspect_model(const InspectOptions& options) {
  const Model model(options.models.first);
  if (!options.json) print_report(model_as_text(options.models.first, model));
  const std::optional<Speed> speed = options.no_speed ? std::nullopt : measure_speed(model);
  if (options.json) {
    print_report(model_as_json(options.models.first, model, speed));
  } else if (speed) {
    print_report(speed_as_text(model, *speed));
  }
}

}  // namespace

int run_inspect(const InspectOptions& options) {
  try {
    inspect_model(options);
  } catch (const Error& error) {
    if (options.json) print_report(failure_as_json(error));
    throw;
  }
  return is_interrupted() ? kSignalBase + interrupting_signal() : kSuccess;
}

}  // namespace gsttorch::app
