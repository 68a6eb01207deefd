// A network turns a batch of images into tensors. A Task says what those tensors mean.
#pragma once

#include <array>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/backends/runner.hpp"
#include "engine/compiler/coverage.hpp"
#include "engine/core/geometry.hpp"
#include "engine/device/device.hpp"

namespace gsttorch {

class Program;

// If the file has no names, the input is "images" and the outputs are "output0", "output1" and so on.
struct TensorInfo {
  std::string name;
  Shape shape;  // For a batch of one.
};

struct BatchRange {
  int min = 1;  // Smaller batches are padded to this size, and cost as much.
  int max = std::numeric_limits<int>::max();
  int exported = 1;  // The largest size that the model was made for.
};

struct NetworkInfo {
  Device device;
  Precision precision = Precision::fp32;
  TensorInfo input;                 // [1, 3, height, width]
  std::vector<TensorInfo> outputs;  // Only those that the task reads.
  BatchRange batch;
  Coverage coverage;         // How much of the network runs as a plan.
  bool is_compiled = false;  // It is an AOTInductor package, whose device and precision are fixed.
};

// The outputs for the first image of a batch, and for the last.
using BatchEnds = std::array<std::vector<PlainTensor>, 2>;

// Thread-safe. It must outlive its runners. The functions that run it throw.
class Network {
 public:
  explicit Network(NetworkInfo info) : info_(std::move(info)) {}
  virtual ~Network() = default;

  const NetworkInfo& info() const { return info_; }
  const Device& device() const { return info_.device; }
  Precision precision() const { return info_.precision; }
  const Coverage& coverage() const { return info_.coverage; }
  bool is_compiled() const { return info_.is_compiled; }
  Size input_size() const;
  std::vector<Shape> output_shapes() const;

  // Whether each image of a batch runs by itself, so that the batch size cannot change a result.
  virtual bool runs_images_singly() const = 0;
  // Whether it writes to tensors of its own, so that two runs must not overlap.
  virtual bool has_state() const = 0;

  // Runs a batch that has sample image 0 or 1 in its first slot, and the other sample in all further slots.
  virtual BatchEnds run_samples(int first_image, int batch) const = 0;

  // Use the one that matches device(). `sizes` are the batch sizes to be run, ascending.
  virtual std::unique_ptr<HostRunner> make_cpu_runner(std::span<const int> sizes) const = 0;
  virtual std::unique_ptr<DeviceRunner> make_gpu_runner(std::span<const int> sizes, StreamHandle stream,
                                                        bool graphs) const = 0;

 private:
  NetworkInfo info_;
};

// A network that LibTorch runs, or a plan for the CPU.
std::shared_ptr<const Network> make_program_network(std::shared_ptr<const Program> program, NetworkInfo info);

}  // namespace gsttorch
