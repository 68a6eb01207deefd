#pragma once

namespace gsttorch {

// How much of a network a plan takes. It counts the operators that give tensors, after those on sizes and constants
// have been folded.
struct Coverage {
  int planned = 0;
  int left = 0;                      // To LibTorch.
  bool leaves_convolutions = false;  // It leaves one that LibTorch could have fused in an unplanned network.

  double share() const { return planned == 0 ? 0 : static_cast<double>(planned) / (planned + left); }
};

}  // namespace gsttorch
