#include "engine/model/importing/import.hpp"

#include <utility>

#include "engine/backends/libtorch/evaluation.hpp"
#include "engine/model/importing/padding.hpp"
#include "engine/model/importing/picture_input.hpp"
#include "engine/passes/batching/batching.hpp"
#include "engine/passes/simplifying/simplifying.hpp"
#include "engine/tracing/trace.hpp"

namespace gsttorch {
namespace {

// PyTorch's CTC loss takes [steps, batch, symbols], so many readers of text give that.
tracing::Value with_batch_first(const tracing::Value& output, int batch) {
  const bool is_second = output.is_tensor() && output.rank() == 3 && !output.is_dynamic() && output.size(0) > batch &&
                         output.size(1) == batch;
  return is_second ? tracing::call("aten::permute", {output, Shape{1, 0, 2}}) : output;
}

}  // namespace

ir::Graph import_network(const NetworkFile& file, const Target& target) {
  Target on_host = target;
  on_host.device = {};
  on_host.precision = Precision::fp32;
  ir::Graph graph;
  try {
    run_for(on_host.device, [&] {
      tracing::Trace trace;
      const ir::Constant example = example_input(on_host);
      tracing::Values outputs = file.trace(feed(file, trace.input("images", example)));
      if (outputs.size() == 1) outputs.front() = with_batch_first(outputs.front(), target.least_batch);
      for (std::size_t i = 0; i < outputs.size(); ++i) trace.output(file.outputs().at(i).name, outputs[i]);
      tracing::TracedGraph traced = std::move(trace).finish_with_outlines();
      skip_integer_pixels(file, traced);
      pad_outputs(traced, file.outputs(), {&example, 1});
      traced = simplified(std::move(traced));
      graph = target.least_batch == 1 ? batched(std::move(traced)) : std::move(traced.graph);
    });
  } catch (const Error&) {
    throw;
  } catch (const std::exception& problem) {
    fail_run(on_host, problem);
  }
  return graph;
}

}  // namespace gsttorch
