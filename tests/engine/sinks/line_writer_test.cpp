// tests/publish has the cases that need a pipeline or a second process.
#include "engine/sinks/file/line_writer.hpp"

#include <fcntl.h>

#include <future>

#include "engine/core/text.hpp"
#include "engine/sinks/file/stream_writer.hpp"
#include "engine/sinks/json_line.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::line_writer {
namespace {

std::string frame_line(std::uint64_t frame, const std::string& stream = "door") {
  FrameRecord record;
  record.stream = stream;
  record.frame = frame;
  return json_line(record);
}

constexpr const char* kEventLine =
    R"({"id":"490710c9-a2f0-40d4-aa4d-938d5c9e1c02","stream":"front","time":"2026-03-02T17:26:09.272Z","frame":21,)"
    R"("pts":2100000000,"type":"cross","zone":"door","direction":"in","track_id":2,"label":"person","in":1,"out":0})"
    "\n";

void write_frame(LineWriter& writer, std::uint64_t frame) {
  EXPECT_TRUE(writer.write(frame_line(frame), false));
}

TEST(LineWriter, ReplacesOrAppendsAndHoldsNothingBack) {
  const TempFolder folder;
  const std::string path = folder.write("out", kEventLine);
  write_frame(*LineWriter::open(path, true), 1);
  EXPECT_EQ(read_file(path), kEventLine + frame_line(1));
  const auto writer = LineWriter::open(path, false);
  EXPECT_EQ(read_file(path), kEventLine + frame_line(1)) << "there is nothing to write yet";
  write_frame(*writer, 2);
  EXPECT_EQ(read_file(path), frame_line(2));
  const auto second = LineWriter::open(folder / "./out", false);
  second->commit();
  write_frame(*second, 3);
  EXPECT_EQ(read_file(path), frame_line(2) + frame_line(3)) << "a second stream joins the first";
}

TEST(LineWriter, KnowsItsOwnLineOfACrowdsEmbeddings) {
  const TempFolder folder;
  const std::string torn = R"({"stream":"door",!)" + std::string(17 << 20, '0');
  const std::string path = folder.write("out", frame_line(0) + torn);
  write_frame(*LineWriter::open(path, true), 1);
  EXPECT_EQ(read_file(path), frame_line(0) + frame_line(1));
}

TEST(LineWriter, KeepsTheOldLinesIfAnyStreamAppends) {
  const TempFolder folder;
  const std::string path = folder.write("out", kEventLine);
  const auto replacing = LineWriter::open(path, false);
  const auto appending = LineWriter::open(path, true);
  write_frame(*replacing, 0);
  EXPECT_EQ(read_file(path), kEventLine + frame_line(0));
}

TEST(LineWriter, LeavesAnEmptyFileOnlyAfterACommit) {
  const TempFolder folder;
  LineWriter::open(folder / "new", false);
  EXPECT_FALSE(std::filesystem::exists(folder / "new"));
  LineWriter::open(folder / "new", false)->commit();
  EXPECT_TRUE(std::filesystem::exists(folder / "new"));
  LineWriter::open(folder.write("old", kEventLine), false)->commit();
  EXPECT_EQ(read_file(folder / "old"), "");
}

TEST(LineWriter, LeavesAloneWhatItCouldNotHaveWritten) {
  const TempFolder folder;
  for (const std::string& content :
       {std::string("PK\3\4"), std::string(100000, '\0'), std::string("person\ncar\n"), std::string("{}"),
        std::string("{\n  \"version\": 1\n}\n"), std::string(R"({"version":1,"zones":[]})"),
        std::string("{\"id\":\"7\",\"text\":\"mine\"}\n"), std::string("{\"stream\":\"stdout\",\"log\":\"up\"}\n"),
        frame_line(0) + "my notes\n", "my notes\n" + frame_line(0), R"({"id":")" + std::string(17 << 20, 'a')}) {
    const std::string path = folder.write("theirs", content);
    for (const bool append : {false, true}) {
      EXPECT_THAT([&] { LineWriter::open(path, append); }, refuses_with("something other than"))
          << content.substr(0, 50);
    }
    EXPECT_TRUE(read_file(path) == content);
  }
}

TEST(LineWriter, LooksAgainBeforeItReplaces) {
  const TempFolder folder;
  const auto writer = LineWriter::open(folder / "out", false);
  folder.write("out", "a recording");
  EXPECT_THAT([&] { write_frame(*writer, 0); }, refuses_with("something other than"));
  EXPECT_EQ(read_file(folder / "out"), "a recording");
}

TEST(LineWriter, KnowsItsLinesAfterAnEditorHasSavedThem) {
  const TempFolder folder;
  const std::string bare(trim(frame_line(0)));
  for (const std::string& saved : {std::string("\n"), bare + "\r\n", "\xEF\xBB\xBF" + bare + "\n", bare + "\n\n", bare,
                                   frame_line(0, std::string(200000, 'a'))}) {
    const std::string path = folder.write("out", saved);
    write_frame(*LineWriter::open(path, true), 1);
    EXPECT_TRUE(read_file(path) == saved + (saved == bare ? "\n" : "") + frame_line(1)) << saved.substr(0, 50);
  }
}

TEST(LineWriter, CutsOffALineThatWasTornAtAnyByte) {
  const TempFolder folder;
  for (const std::string& line : {frame_line(7), std::string(kEventLine)}) {
    for (std::size_t kept = 1; kept < line.size() - 1; ++kept) {
      const std::string before = kept % 2 == 0 ? "" : frame_line(6);
      const std::string path = folder.write("out", before + line.substr(0, kept) + std::string(kept % 3, '\0'));
      write_frame(*LineWriter::open(path, true), 0);
      ASSERT_EQ(read_file(path), before + frame_line(0)) << kept;
    }
  }
}

TEST(LineWriter, FollowsEachKindOfRotation) {
  const TempFolder folder;
  const std::string path = folder / "out";
  const auto writer = LineWriter::open(path, false);
  write_frame(*writer, 0);

  std::filesystem::rename(path, folder / "out.1");
  folder.write("out", "");
  const auto newcomer = LineWriter::open(path, false);
  write_frame(*writer, 1);
  write_frame(*newcomer, 2);
  EXPECT_EQ(read_file(folder / "out.1"), frame_line(0));
  EXPECT_EQ(read_file(path), frame_line(1) + frame_line(2));

  std::filesystem::remove(path);
  write_frame(*writer, 3);
  EXPECT_EQ(read_file(path), frame_line(3));

  std::filesystem::resize_file(path, 0);
  write_frame(*writer, 4);
  EXPECT_EQ(read_file(path), frame_line(4));

  std::filesystem::rename(folder.write("video", "frames"), path);
  EXPECT_THAT([&] { write_frame(*writer, 5); }, refuses_with("something other than"));
  EXPECT_EQ(read_file(path), "frames");
}

TEST(LineWriter, OnlyAddsToADescriptorUnderAnyOfItsNames) {
  const TempFolder folder;
  const FileDescriptor log(open(folder.write("log", "begun").c_str(), O_WRONLY | O_CLOEXEC));
  std::filesystem::create_symlink(concat("/dev/fd/", log.get()), folder / "link");
  std::string expected = "begun\n";
  for (const std::string& name :
       {concat("/dev/fd/", log.get()), concat("/proc/self/fd/", log.get()), folder / "link"}) {
    write_frame(*LineWriter::open(name, false), 0);
    EXPECT_EQ(log.write_whole("the host's own\n"), 0);
    expected += frame_line(0) + "the host's own\n";
  }
  EXPECT_EQ(read_file(folder / "log"), expected);

  const FileDescriptor input(open((folder / "log").c_str(), O_RDONLY | O_CLOEXEC));
  EXPECT_THAT([&] { LineWriter::open(concat("/dev/fd/", input.get()), false); }, refuses_with("Cannot write results"));
}

TEST(LineWriter, NamesEachFailure) {
  const TempFolder folder;
  EXPECT_THAT([&] { LineWriter::open(folder / "no/such", false); }, refuses_with("a folder that exists"));
  EXPECT_THAT([&] { LineWriter::open(folder / "", false); }, refuses_with("Is a directory"));
  EXPECT_THAT([] { write_frame(*LineWriter::open("/dev/full", false), 0); }, refuses_with("Make room"));
  EXPECT_THAT([] { LineWriter::open("kafka://user:secret@127.0.0.1/t", false); },
              refuses_with("Cannot publish to kafka:// addresses"));
}

TEST(LineWriter, GivesUpOnAStalledReaderAndLaterEndsItsLine) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const std::string long_line = std::string(200000, 'a') + '\n';
  auto writer = StreamWriter::share(FileDescriptor(ends[1]), "a pipe");
  EXPECT_FALSE(writer->write(long_line, true));
  auto reader = std::async(std::launch::async, read_file, "/dev/fd/" + std::to_string(ends[0]));
  EXPECT_TRUE(writer->write("b\n", false));
  writer.reset();
  EXPECT_TRUE(reader.get() == long_line + "b\n");
  close(ends[0]);
}

TEST(LineWriter, KeepsQuietThePasswordOfAMistypedAddress) {
  for (const char* location : {"ann:hunter2@host:1883/topic", "mqtt//ann:hunter2@host/topic"}) {
    EXPECT_THAT([&] { LineWriter::open(location, false); }, refuses_with("mqtt://USER:PASSWORD@HOST/TOPIC"));
    EXPECT_THAT([&] { LineWriter::open(location, false); }, testing::Not(refuses_with("hunter2")));
  }
}

TEST(LineWriter, SurvivesAClosedPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  close(ends[0]);
  EXPECT_THAT([&] { write_frame(*StreamWriter::share(FileDescriptor(ends[1]), "a pipe"), 0); },
              refuses_with("has gone"));
}

}  // namespace
}  // namespace gsttorch::test::line_writer
