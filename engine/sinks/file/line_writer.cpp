#include "engine/sinks/file/line_writer.hpp"

#include <fcntl.h>

#include <filesystem>
#include <optional>
#include <system_error>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/sinks/file/results_file.hpp"
#include "engine/sinks/file/stream_writer.hpp"

namespace gsttorch {
namespace {

constexpr int kForLines = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY;

// Returns the entry of /proc/PID/fd to which a path such as /dev/stdout or /dev/fd/3 leads.
std::optional<std::filesystem::path> descriptor_entry(const std::string& location) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(location, error);
  for (int links = 0; !error && links < kMaxLinks; ++links) {
    const std::filesystem::path folder = std::filesystem::canonical(path.parent_path(), error);
    if (error) break;
    if (folder.string().starts_with("/proc/") && folder.filename() == "fd") return folder / path.filename();
    path = folder / std::filesystem::read_symlink(path, error);
  }
  return std::nullopt;
}

// A copy shares the original's position, so our lines and the process's other output do not overwrite each other.
FileDescriptor copy_descriptor(int number) {
  return FileDescriptor(fcntl(number, F_DUPFD_CLOEXEC, 0));
}

FileDescriptor open_descriptor_entry(const std::filesystem::path& entry) {
  std::error_code ignored;
  if (entry.parent_path() == std::filesystem::canonical("/proc/self/fd", ignored)) {
    return copy_descriptor(parse_natural(entry.filename().string()).value_or(-1));
  }
  return FileDescriptor(::open(entry.c_str(), kForLines | O_NONBLOCK));
}

}  // namespace

std::shared_ptr<LineWriter> LineWriter::open(const std::string& location, bool append) {
  if (const std::size_t scheme = location.find("://"); scheme != std::string::npos) {
    // The rest of an address may hold a password.
    throw Error(Error::Kind::bad_setting,
                concat("Cannot publish to ", location.substr(0, scheme),
                       ":// addresses. Set location= to a file's path, - for standard output, or mqtt://HOST/TOPIC."));
  }
  const std::string name = location == "-" ? "standard output" : concat('"', location, '"');
  if (location == "-") return StreamWriter::share(copy_descriptor(STDOUT_FILENO), name);
  if (const auto entry = descriptor_entry(location)) return StreamWriter::share(open_descriptor_entry(*entry), name);
  std::error_code ignored;
  if (std::filesystem::is_fifo(location, ignored)) return open_pipe(location);
  if (std::filesystem::is_character_file(location, ignored)) {
    return StreamWriter::share(FileDescriptor(::open(location.c_str(), kForLines)), name);
  }
  try {
    return ResultsFile::share(location, append);
  } catch (const Error&) {
    if (location.find('@', location.find(':')) == std::string::npos || std::filesystem::exists(location, ignored))
      throw;
    throw Error(Error::Kind::bad_setting,
                "Cannot write results to a location that looks like a login. For a broker, write "
                "mqtt://USER:PASSWORD@HOST/TOPIC. For a file, name one in a folder that exists.");
  }
}

std::shared_ptr<LineWriter> LineWriter::open_pipe(const std::string& path) {
  const std::string name = concat('"', path, '"');
  // A blocking open would wait for the reader, and nothing could end that wait.
  FileDescriptor pipe(::open(path.c_str(), kForLines | O_NONBLOCK));
  if (!pipe && (errno == ENXIO || errno == ENOENT)) return nullptr;
  if (pipe && S_ISREG(pipe.status().st_mode)) return ResultsFile::share(path, true);
  return StreamWriter::share(std::move(pipe), name);
}

void LineWriter::fail(const std::string& name, int code) {
  const char* remedy = "Set location= to a file that you may write, in a folder that exists.";
  if (code == EPIPE) remedy = "The program that read them has gone.";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) remedy = "Make room, or set location= to another disk.";
  throw Error(Error::Kind::output,
              concat("Cannot write results to ", name, ": ", std::generic_category().message(code), ". ", remedy));
}

}  // namespace gsttorch
