#include <algorithm>
#include <limits>

#include "engine/compiler/plan.hpp"

namespace gsttorch::plan {
namespace {

// Kernels may read up to the next multiple of 16 bytes, and are faster on whole cache lines.
constexpr std::int64_t kAlignment = 256;

struct Tenant {
  Buffer* buffer = nullptr;
  std::size_t first = std::numeric_limits<std::size_t>::max();  // Steps.
  std::size_t last = 0;

  std::int64_t end() const { return buffer->offset + (buffer->bytes + kAlignment - 1) / kAlignment * kAlignment; }
  bool meets(const Tenant& other) const { return first <= other.last && other.first <= last; }
};

std::vector<Tenant> tenants_of(Plan& plan) {
  std::vector<Tenant> tenants(plan.buffers.size());
  const auto use = [&](const View& view, std::size_t step) {
    if (view.buffer <= kInputBuffer || plan.buffers[view.buffer].constant) return;
    Tenant& tenant = tenants[view.buffer];
    tenant = {&plan.buffers[view.buffer], std::min(tenant.first, step), std::max(tenant.last, step)};
  };
  const std::size_t end = plan.steps.size();
  for (std::size_t i = 0; i < end; ++i) {
    const Step& step = plan.steps[i];
    use(step.output, i);
    // LibTorch's results may be views of what it was given.
    for (const View& input : step.inputs)
      use(input, std::holds_alternative<FallbackSubgraph>(step.operation) ? end : i);
  }
  for (const View& output : plan.outputs) use(output, end);
  std::erase_if(tenants, [](const Tenant& tenant) { return tenant.buffer == nullptr; });
  return tenants;
}

}  // namespace

// Largest first, each into the lowest gap that it fits.
void share_memory(Plan& plan) {
  std::vector<Tenant> tenants = tenants_of(plan);
  std::ranges::stable_sort(tenants, std::greater(), [](const Tenant& tenant) { return tenant.buffer->bytes; });
  std::vector<Tenant> settled;
  const auto offset_of = [](const Tenant& tenant) { return tenant.buffer->offset; };
  for (const Tenant& tenant : tenants) {
    tenant.buffer->offset = 0;
    for (const Tenant& other : settled) {
      if (!tenant.meets(other)) continue;
      if (tenant.end() <= offset_of(other)) break;
      tenant.buffer->offset = std::max(offset_of(tenant), other.end());
    }
    settled.insert(std::ranges::upper_bound(settled, offset_of(tenant), {}, offset_of), tenant);
    plan.arena_bytes = std::max(plan.arena_bytes, tenant.end());
  }
}

}  // namespace gsttorch::plan
