#pragma once

#include <mutex>

#include "engine/sinks/file/line_writer.hpp"
#include "engine/sinks/file_io.hpp"

namespace gsttorch {

// Writes to the regular file at a path. It touches only a file of our own lines, changes nothing before its first line
// or commit(), and follows the path when the file is rotated.
class ResultsFile final : public LineWriter {
 public:
  // The process's one writer for the file. Its old lines stay if any of those who share it wants to append. Processes
  // can share a file only if all of them append. Throws Error.
  static std::shared_ptr<LineWriter> share(const std::string& location, bool append);

  ResultsFile(const std::string& location, bool append);
  ~ResultsFile() override;
  ResultsFile(const ResultsFile&) = delete;
  ResultsFile& operator=(const ResultsFile&) = delete;

  bool write(std::string_view line, const std::atomic<bool>& give_up) override;
  void commit() override;

 private:
  void open_path();
  void require_own_lines(const FileDescriptor& file) const;
  void follow_rotation();
  void begin();
  void end_last_line();

  const std::string path_;  // Absolute, since the process may change its folder.
  const std::string name_;
  const FileLock::Mode mode_;

  std::mutex mutex_;
  FileDescriptor file_;
  FileLock claim_;
  bool replaces_;
  bool was_created_ = false;
  bool has_begun_ = false;
};

}  // namespace gsttorch
