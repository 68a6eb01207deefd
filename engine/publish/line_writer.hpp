#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace gsttorch {

// A file, or standard output, that takes whole lines and buffers none. Thread-safe.
class LineWriter {
 public:
  // "-" is standard output. A file is emptied first, unless `append` is set or the process is already writing to it:
  // then the callers share one writer, and their lines never mix. Null for a named pipe that has no reader yet.
  // Throws Error.
  static std::shared_ptr<LineWriter> open(const std::string& location, bool append);
  // For trying such a pipe again. Null too while it is missing, since its reader may be making it anew.
  static std::shared_ptr<LineWriter> open_pipe(const std::string& path);

  // Takes over the descriptor.
  LineWriter(int descriptor, std::string name);
  ~LineWriter();
  LineWriter(const LineWriter&) = delete;
  LineWriter& operator=(const LineWriter&) = delete;

  // Waits for a slow reader until `give_up` is set, and then returns false. The rest of a line that was begun goes
  // before the next one. Throws Error: a closed pipe is one, and not a signal.
  bool write(std::string_view line, const std::atomic<bool>& give_up = {});

 private:
  bool send_unlocked(const std::atomic<bool>& give_up);

  int descriptor_;
  std::string name_;
  bool may_stall_;  // It is a pipe, a terminal or the like.
  std::timed_mutex mutex_;
  std::string unsent_;
};

}  // namespace gsttorch
