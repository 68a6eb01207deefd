#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>

namespace gsttorch {

// A file, a pipe or standard output, which takes whole lines and buffers none. Thread-safe.
class LineWriter {
 public:
  // "-" is standard output. Callers that name the same file share one writer, and their lines never mix. Null for a
  // named pipe that has no reader yet. Throws Error.
  static std::shared_ptr<LineWriter> open(const std::string& location, bool append);
  // For trying such a pipe again. Null too while it is missing, since its reader may be making it anew.
  static std::shared_ptr<LineWriter> open_pipe(const std::string& path);

  virtual ~LineWriter() = default;

  // Waits for a slow reader until `give_up` is set, and then returns false. Throws Error: a closed pipe or a full disk
  // is one, and not a signal.
  virtual bool write(std::string_view line, const std::atomic<bool>& give_up) = 0;
  // The run has ended well. If it had no line to write, that is its result, and replaces an earlier one. Throws Error.
  virtual void commit() {}

 protected:
  // How often a stalled write looks whether it should give up.
  static constexpr std::chrono::milliseconds kGlance{50};

  // Throws the Error for an errno.
  [[noreturn]] static void fail(const std::string& name, int code);
};

}  // namespace gsttorch
