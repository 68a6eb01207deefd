#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>

namespace gsttorch {

// Writes whole lines, unbuffered, to a file, a pipe or standard output. Thread-safe.
class LineWriter {
 public:
  // "-" is standard output. Callers that name the same file share one writer, and their lines never mix. Returns null
  // for a named pipe that has no reader yet. Throws Error.
  static std::shared_ptr<LineWriter> open(const std::string& location, bool append);
  // Tries such a pipe again. It also returns null while the pipe is missing, since its reader may be recreating it.
  static std::shared_ptr<LineWriter> open_pipe(const std::string& path);

  virtual ~LineWriter() = default;

  // Waits for a slow reader until `cancel` is set, and then returns false. A closed pipe or a full disk throws an
  // Error, and raises no signal.
  virtual bool write(std::string_view line, const std::atomic<bool>& cancel) = 0;
  // Marks the run as successful. A run that wrote no line then replaces the earlier results with an empty file. Throws
  // Error.
  virtual void commit() {}

 protected:
  // A stalled write checks this often whether it is cancelled.
  static constexpr std::chrono::milliseconds kPollInterval{50};

  // Throws the Error for an errno.
  [[noreturn]] static void fail(const std::string& name, int code);
};

}  // namespace gsttorch
