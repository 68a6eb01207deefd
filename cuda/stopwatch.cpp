#include "cuda/stopwatch.hpp"

#include <algorithm>
#include <limits>

#include "cuda/check.hpp"

namespace gsttorch::cuda {

std::vector<float> time_each(std::span<const Launch> launches, int rounds, StreamHandle stream) {
  std::vector<Event> events;
  events.reserve(launches.size() + 1);
  for (std::size_t i = 0; i <= launches.size(); ++i) events.emplace_back(Event::Use::timing);
  std::vector<float> times(launches.size(), std::numeric_limits<float>::max());
  for (int round = 0; round < rounds; ++round) {
    events[0].record(stream);
    for (std::size_t i = 0; i < launches.size(); ++i) {
      launches[i](stream, false);
      events[i + 1].record(stream);
    }
    events.back().wait();
    for (std::size_t i = 0; i < launches.size(); ++i) {
      float time = 0;
      check(cudaEventElapsedTime(&time, events[i].get(), events[i + 1].get()), "timing a kernel");
      times[i] = std::min(times[i], time);
    }
  }
  return times;
}

}  // namespace gsttorch::cuda
