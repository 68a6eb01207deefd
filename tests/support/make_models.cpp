// Writes the toy models that the tests run: make-models FOLDER.
//
// Each finds one red, one green and one blue rectangle in a 128x128 picture, from the moments of that colour. So a
// test can draw a frame and know its boxes, and a frame's result shows which frame it came from.
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/frontend/resolver.h>
#include <torch/library.h>

#include <filesystem>
#include <iostream>
#include <string>

namespace {

// Leaves `boxes` [B,3,4] as centre and size, and `scores` [B,3,3].
constexpr const char* kFindRectangles = R"(
def forward(self, x):
    mask = 2 * torch.relu(torch.conv2d(x, self.weight, self.bias, [1, 1], [1, 1], [1, 1], 1))[:, :3]
    at = torch.arange(128, device=torch.device(self.traced_on), dtype=self.position_type) + 0.5
    total = mask.sum([2, 3]) + 1e-6
    columns = mask.sum([2])
    rows = mask.sum([3])
    cx = (columns * at).sum([2]) / total
    cy = (rows * at).sum([2]) / total
    w = torch.sqrt(12 * (columns * (at - cx.unsqueeze(2)) ** 2).sum([2]) / total + 1)
    h = torch.sqrt(12 * (rows * (at - cy.unsqueeze(2)) ** 2).sum([2]) / total + 1)
    boxes = torch.stack([cx, cy, w, h], 2)
    scores = torch.diag_embed(mask.amax([2, 3]).clamp(0.0, 1.0) * self.sureness)
    v8 = torch.cat([boxes, scores], 2).transpose(1, 2)
)";

// Finds nothing unless each form of convolution gives what sums and slices do.
constexpr const char* kConvolveEveryWay = R"(red = x[:, :1]
    ones = torch.ones([1, 1, 2, 2])
    pairs = red[:, :, :, :-1] + red[:, :, :, 1:]
    fours = pairs[:, :, :-1] + pairs[:, :, 1:]
    edged = torch.constant_pad_nd(red, [1, 1, 0, 1])
    apart = edged[:, :, :, :-2] + edged[:, :, :, 2:]
    doubled = torch.constant_pad_nd(red.repeat_interleave(2, 2).repeat_interleave(2, 3), [0, 1, 0, 0])
    errors = [torch.conv2d(red, ones, None, [1, 1], 'same', [1, 2]) - apart[:, :, :-1] - apart[:, :, 1:],
              torch._convolution_mode(red, ones, None, [1, 1], 'valid', [1, 1], 1) - fours,
              torch.conv2d(red[0], ones) - fours[0],
              torch.conv1d(red[:, :, 64], ones[:, :, 0]) - pairs[:, :, 64],
              torch.conv3d(red.unsqueeze(2), ones.unsqueeze(2)) - fours.unsqueeze(2),
              torch.conv_transpose1d(red[:, :, 64], ones[:, :, 0], None, [2], [0], [1]) - doubled[:, :, 128],
              torch.conv_transpose2d(red, ones, None, [2, 2], [0, 0], [0, 1]) - doubled,
              torch.convolution(red, ones, None, [2, 2], [0, 0], [1, 1], True, [0, 1], 1) - doubled,
              torch.conv2d(x[0], self.weight) - torch.conv2d(x, self.weight)[0]]
    return v8 * (torch.stack([error.abs().amax() for error in errors]).amax() < 1e-5))";

constexpr const char* kNames = R"("names": {"0": "red", "1": "green", "2": "blue"})";

// Lets a script call ops.NAMESPACE.NAME.
class WithOperators final : public torch::jit::NativeResolver {
  struct Namespaces final : torch::jit::SugaredValue {
    std::string kind() const override { return "ops"; }
    torch::jit::SugaredValuePtr attr(const torch::jit::SourceRange& /*where*/, torch::jit::GraphFunction& /*caller*/,
                                     const std::string& name) override {
      return std::make_shared<torch::jit::BuiltinModule>(name);
    }
  };

 public:
  torch::jit::SugaredValuePtr resolveValue(const std::string& name, torch::jit::GraphFunction& caller,
                                           const torch::jit::SourceRange& where) override {
    return name == "ops" ? std::make_shared<Namespaces>() : NativeResolver::resolveValue(name, caller, where);
  }
};

struct Toy {
  std::string name;
  std::string ending;
  torch::jit::ExtraFilesMap notes;
  at::ScalarType type = at::kFloat;
  std::string traced_on = "cpu";
  int channels = 3;
};

void write(const std::filesystem::path& folder, const Toy& toy) {
  // A colour's mask is how far it exceeds the other two. Eight channels, so that the GPU's fused kernel is used.
  const at::Tensor weight = at::zeros({8, 3, 3, 3});
  const at::Tensor sureness = at::zeros({3});
  for (int colour = 0; colour < 3; ++colour) {
    for (int channel = 0; channel < 3; ++channel) weight[colour][channel][1][1].fill_(colour == channel ? 1 : -0.5);
    sureness[colour].fill_(0.9 - 0.1 * colour);
  }
  torch::jit::Module module("Toy");
  module.register_attribute("training", c10::BoolType::get(), false);
  module.register_attribute("position_type", c10::IntType::get(), static_cast<int>(toy.type));
  module.register_attribute("traced_on", c10::StringType::get(), toy.traced_on);
  // In grey, whatever is bright counts as red.
  module.register_parameter("weight", weight.narrow(1, 0, toy.channels).to(toy.type).contiguous(), false);
  module.register_parameter("bias", at::full({8}, -0.5).to(toy.type), false);
  module.register_buffer("sureness", sureness.to(toy.type));
  module.define(kFindRectangles + ("    " + toy.ending + "\n"), std::make_shared<WithOperators>());
  module.save((folder / (toy.name + ".torchscript")).string(), toy.notes);
}

void write_all(const std::filesystem::path& folder) {
  const std::string names = kNames;
  const torch::jit::ExtraFilesMap v8{{"config.txt", R"({"task": "detect", "imgsz": [128, 128], )" + names + "}"}};
  const torch::jit::ExtraFilesMap v5{{"config.txt", R"({"shape": [1, 3, 128, 128], )" + names + "}"}};
  const torch::jit::ExtraFilesMap detr{{"gst-torch.json", R"({"version": 1, "layout": "detr",
      "input": {"width": 128, "height": 128, "resize": "stretch", "channels": "bgr", "pad": 114,
                "mean": [0, 0, 0], "std": [255, 255, 255]}, "labels": ["blue", "green", "red"]})"}};
  const auto v8_with = [&](const std::string& fields) {
    return torch::jit::ExtraFilesMap{{"config.txt", R"({"imgsz": [128, 128], )" + fields + ", " + names + "}"}};
  };
  const torch::jit::ExtraFilesMap colour_in_fours = v8_with(R"("task": "colour", "batch": 4)");
  const std::string corners =
      "torch.cat([boxes[:, :, :2] - boxes[:, :, 2:] / 2, boxes[:, :, :2] + boxes[:, :, 2:] / 2], 2)";
  const std::string rows =
      "rows = torch.cat([" + corners + ", scores.amax([2], True), scores.argmax(2, True).float()], 2)\n    ";
  const auto nms_after = [&](const std::string& filter) {
    return rows + "out = torch.zeros_like(rows)\n    for i in range(x.size(0)):\n        r = rows[i]\n        " +
           filter +
           "\n        r = r[ops.torchvision.nms(r[:, :4], r[:, 4], 0.7)]\n        out[i, :r.size(0)] = r\n    return "
           "out";
  };
  const std::string with_coefficients = "return torch.cat([v8, torch.diag_embed(torch.ones_like(cx))], 1), ";
  const std::string white = "white = float(x.mean([1, 2, 3]).amax()) > 0.65\n    ";
  const std::vector<Toy> toys{
      {"v8-from-gpu", "return v8", v8, at::kHalf, "cuda:0"},
      {"grey", "return v8", v8, at::kFloat, "cpu", 1},
      {"names-no-device", "return v8 * torch.ones([x.size(0), 1, 1])", v8},
      {"writes-a-buffer", "self.sureness.mul_(1)\n    return v8", v8},
      {"bare-batch-four", "return v8.reshape(4, 7, 3)", {}},
      {"slow", "for i in range(1500):\n        x = x.sin()\n    return v8 + 0 * x.amax()", v8},
      {"in-a-dict", "return {'map': [mask], 'boxes': [v8]}", v8},
      {"views-its-input", "return v8 + 0 * x.view(x.size(0), -1).amax()", v8},
      {"end2end", rows + "return rows", v8_with(R"("end2end": true)")},
      {"bare-end2end", rows + "return rows", {}},
      {"calls-nms",
       rows + "return torch.stack([r[ops.torchvision.nms(r[:, :4], r[:, 4], 1.0)] for r in rows.unbind()])",
       v8_with(R"("args": {"nms": true})")},
      {"nms-at-0.75", nms_after("r = r[r[:, 4] > 0.75]"), v8_with(R"("args": {"nms": true})")},
      {"nms-at-unreadable-0.75", nms_after("r = r[r[:, 4] - 0.75 > 0]"),
       v8_with(R"("args": {"nms": true, "conf": 0.75})")},
      {"nms-at-unknown", nms_after("r = r[r[:, 4] - 0.95 > 0]"), v8_with(R"("args": {"nms": true})")},
      {"nms-after-nan-on-black", "scores = scores * (x.amax() / x.amax())\n    " + nms_after("r = r[r[:, 4] > 0.25]"),
       v8_with(R"("args": {"nms": true})")},
      {"zeroes-below-0.75", rows + "return rows * (rows[:, :, 4:5] > 0.75)", v8_with(R"("end2end": true)")},
      {"strikes-out-below-0.75", rows + "rows[rows[:, :, 4] < 0.75] = 0.0\n    return rows",
       v8_with(R"("end2end": true)")},
      {"v8-from-0.75", "return torch.cat([boxes, torch.threshold(scores, 0.75, 0.0)], 2).transpose(1, 2)", v8},
      {"compares-its-boxes", rows + "units = rows / 128\n    return 128 * units * (units[:, :, 0:1] > 0.75)", {}},
      {"best-two", rows + "return rows.gather(1, rows[:, :, 4:5].topk(2, 1)[1].expand([-1, -1, 6]))", {}},
      {"rows-twice", rows + "return rows.repeat([1, 2, 1])", {}},
      {"rows-for-each-cell", rows + "return rows.repeat([1, 112, 1])", {}},
      {"rows-400-times", rows + "return rows.repeat([1, 400, 1])", {}},
      {"end2end-twice", rows + "return rows.repeat([1, 2, 1])", v8_with(R"("end2end": true)")},
      {"ranks-400-times", rows + "return rows.repeat([1, 400, 1]) + 0 * scores.topk(1)[0].amax()", {}},
      {"v8-4000-times", "return v8.repeat([1, 1, 4000])", v8},
      {"empty-or-first-slot",
       rows + "rows[1:].zero_()\n    return rows * (mask[:, 2].amax([1, 2]) < 0.01).reshape(-1, 1, 1)",
       v8_with(R"("args": {"nms": true})")},
      // A colour's mask is its pixels. Its keypoints are its top left corner, its centre and its bottom right corner.
      {"segment", with_coefficients + "mask - 0.5", v8_with(R"("task": "segment")")},
      {"pose",
       "c = " + corners +
           "\n    sure = torch.ones_like(c[:, :, :1])\n    return torch.cat([boxes, scores, c[:, :, :2], "
           "sure, boxes[:, :, :2], sure / 2, c[:, :, 2:], sure / 4], 2).transpose(1, 2)",
       v8_with(R"("task": "pose", "kpt_shape": [3, 3])")},
      // Each box is turned by half a radian.
      {"obb", "return torch.cat([v8, torch.full_like(v8[:, :1], 0.5)], 1)", v8_with(R"("task": "obb")")},
      {"batch-four-only", "return v8.reshape(4, 7, 3)", v8_with(R"("batch": 4)")},
      {"first-two-slots-only", "v8[2:].zero_()\n    return v8", v8_with(R"("batch": 2)")},
      {"overflows-on-white",
       "bright = 1e7 * torch.relu(x.mean([1, 2, 3], True) - 0.65)\n    return v8 + 0 * torch.conv2d(x * bright, "
       "self.weight.abs()).amax([1, 2, 3]).reshape(-1, 1, 1)",
       v8},
      {"greedy-on-white", white + "return v8 + torch.zeros([x.size(0), 67108864 if white else 1]).amax()", v8},
      {"stalls-on-white",
       white +
           "y = x.clone()\n    for i in range(100000 if white else 0):\n        y.sin_()\n    return v8 + 0 * y.amax()",
       v8},
      {"faults-on-white", white + "return v8 + 0 * self.sureness[torch.full([1], 9 if white else 0, dtype=4)]", v8},
      {"rolls-dice", "return v8 * (1 - 0.5 * torch.rand_like(v8))", v8},
      {"convolves-a-selection",
       "return v8 + 0 * torch.conv2d(x[x.amax([1, 2, 3]) > -9], self.weight, self.bias).amax()", v8},
      {"convolves-every-way", kConvolveEveryWay, v8},
      {"top-half", "return v8 * (cy < 64).unsqueeze(1)", v8},
      {"classifier", "return scores.amax([1])", {}},
      {"colour-task", "return scores.amax([1]), mask", v8_with(R"("task": "colour")")},
      {"colour-task-rolls-dice", "return scores.amax([1]), mask * torch.rand_like(mask)",
       v8_with(R"("task": "colour")")},
      {"colour-task-batch-four", "return scores.amax([1]).reshape(4, 3), mask", colour_in_fours},
      {"colour-task-first-mask-only", "return scores.amax([1]).reshape(4, 3), mask[:1].expand_as(mask)",
       colour_in_fours},
      {"segment-rolls-dice", with_coefficients + "mask - torch.rand_like(mask)", v8_with(R"("task": "segment")")},
      {"needs-an-operator", "return ops.acme.warp(v8)", v8},
      {"v8", "return v8", v8},
      {"v8-half", "return v8", v8, at::kHalf},
      {"v5", "return (torch.cat([boxes, torch.ones_like(boxes[:, :, :1]), scores], 2),)", v5},
      {"detr", "return torch.cat([20 * scores, 10 * torch.ones_like(boxes[:, :, :1])], 2), boxes / 128", detr},
      {"bare", "return v8", {}},
      {"first-slot-only", "return v8[:1].expand_as(v8)", v8},
      {"batch-one-only", "return v8.reshape(1, 7, 3)", v8},
      {"reads-back", "return v8 + 0 * float(v8.sum())", v8},
      {"overflows-fp16", "return v8 + 0 * torch.conv2d(x * 30000, self.weight.abs() * 9).amax()", v8},
      {"nan-on-black", "return v8 * (x.amax() / x.amax())", v8},
      {"throws-on-black", "assert float(x.amax()) > 0, 'too dark'\n    return v8", v8},
  };
  std::filesystem::create_directories(folder);
  for (const Toy& toy : toys) write(folder, toy);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("Usage: make-models FOLDER");
  // Only here, so that the files name operators which the plugin's process lacks.
  torch::Library torchvision(torch::Library::FRAGMENT, "torchvision", std::nullopt, __FILE__, __LINE__);
  torchvision.def("nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor");
  torch::Library acme(torch::Library::FRAGMENT, "acme", std::nullopt, __FILE__, __LINE__);
  acme.def("warp(Tensor values) -> Tensor");
  write_all(arguments[1]);
  return 0;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
