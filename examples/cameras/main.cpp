// Runs a detector on a list of cameras, and shows how each is doing. Edit the list to add or remove one while it runs.
//   c++ -std=c++20 main.cpp -o multi-camera $(pkg-config --cflags --libs gstreamer-1.0) -ldl
//   ./multi-camera MODEL LIST [DEVICE...]
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "camera.hpp"
#include "camera_list.hpp"
#include "devices.hpp"

namespace {

constexpr gulong kRefreshMicroseconds = 250'000;

volatile std::sig_atomic_t interrupted = 0;

class Site {
 public:
  Site(std::string model, std::vector<std::string> devices) : model_(std::move(model)), devices_(std::move(devices)) {}

  // Cameras whose lines have not changed play on undisturbed.
  void follow(const CameraList& list) {
    std::erase_if(cameras_, [&](const auto& named) {
      return !list.contains(named.first) || list.at(named.first) != named.second.uri();
    });
    for (const auto& [name, uri] : list) cameras_.try_emplace(name, uri, least_busy_device(), model_);
  }

  void print_table() {
    std::printf("%-16s %-14s %-12s %8s %10s %8s\n", "CAMERA", "DEVICE", "STATE", "FRAMES/S", "INFERRED/S", "P95 MS");
    for (auto& [name, camera] : cameras_) {
      const Status status = camera.poll();
      std::string device = camera.device();
      if (!status.running_on.empty() && status.running_on != device) device += "=" + status.running_on;
      std::printf("%-16s %-14s %-12s %8.1f %10.1f %8.1f  %s\n", name.c_str(), device.c_str(), status.state.c_str(),
                  status.frame_rate, status.inference_rate, status.latency_ms, status.note.c_str());
    }
  }

 private:
  std::string least_busy_device() const {
    return std::ranges::min(devices_, {}, [&](const std::string& device) {
      return std::ranges::count_if(cameras_, [&](const auto& named) { return named.second.device() == device; });
    });
  }

  std::string model_;
  std::vector<std::string> devices_;
  std::map<std::string, Camera> cameras_;
};

void run(Site& site, const std::string& list_path) {
  CameraList last = read_camera_list(list_path);
  site.follow(last);
  while (interrupted == 0) {
    std::string problem;
    try {
      // An editor may be halfway through saving, so a list is applied only after two reads agree.
      const CameraList list = read_camera_list(list_path);
      if (std::exchange(last, list) == list) site.follow(list);
    } catch (const std::runtime_error& error) {
      problem = std::string(error.what()) + '\n';
    }
    if (isatty(STDOUT_FILENO) != 0) std::printf("\033[H\033[J");  // Clears the terminal.
    site.print_table();
    std::printf("%s\n", problem.c_str());
    std::fflush(stdout);
    g_usleep(kRefreshMicroseconds);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  if (argc < 3) {
    std::fprintf(stderr, "Usage: %s MODEL LIST [DEVICE...]\nLIST has a camera on each line: NAME URI\n", argv[0]);
    return 2;
  }
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int /*number*/) { interrupted = 1; });
  Site site(argv[1], argc > 3 ? std::vector<std::string>(argv + 3, argv + argc) : present_devices());
  run(site, argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
