#include "engine/core/colour.hpp"

namespace gsttorch {
namespace {

using Rows = std::array<std::array<double, 3>, 3>;

// Between RGB in 0..1, and components in 0..1 or, for chroma, -0.5..0.5.
struct UnitMatrices {
  Rows to_rgb;
  Rows from_rgb;
};

UnitMatrices unit_matrices(const Colourimetry& colourimetry) {
  const double red = colourimetry.red_share;
  const double blue = colourimetry.blue_share;
  const double green = 1 - red - blue;
  const std::array luma{red, green, blue};
  const double u_range = 2 * (1 - blue);
  const double v_range = 2 * (1 - red);
  switch (colourimetry.model) {
    case Colourimetry::Model::yuv:
      return {{{{1, 0, v_range}, {1, -blue * u_range / green, -red * v_range / green}, {1, u_range, 0}}},
              {{luma, {-red / u_range, -green / u_range, 0.5}, {0.5, -green / v_range, -blue / v_range}}}};
    case Colourimetry::Model::grey:
      return {{{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}}}, {{luma, luma, luma}}};
    case Colourimetry::Model::rgb:
      break;
  }
  const Rows identity{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  return {identity, identity};
}

}  // namespace

void set_colourimetry(PixelFormat& format, const Colourimetry& colourimetry) {
  const UnitMatrices unit = unit_matrices(colourimetry);
  const double stored_step = 1 << format.unused_low_bits;
  for (int row = 0; row < 3; ++row) {
    double offset = 0;
    for (int column = 0; column < 3; ++column) {
      const double gain = 255 * unit.to_rgb[row][column] / colourimetry.span[column];
      format.to_rgb.rows[row][column] = static_cast<float>(gain / stored_step);
      offset -= gain * colourimetry.zero[column];
      format.from_rgb.rows[row][column] = static_cast<float>(unit.from_rgb[row][column] * colourimetry.span[row] / 255);
    }
    format.to_rgb.offset[row] = static_cast<float>(offset);
    format.from_rgb.offset[row] = static_cast<float>(colourimetry.zero[row]);
  }
}

ColourMatrix to_grey(const ColourMatrix& to_rgb) {
  const Rows luma = unit_matrices({.model = Colourimetry::Model::grey}).from_rgb;
  ColourMatrix grey;
  for (int row = 0; row < 3; ++row) {
    for (int colour = 0; colour < 3; ++colour) {
      const auto share = static_cast<float>(luma[row][colour]);
      for (int column = 0; column < 3; ++column) grey.rows[row][column] += share * to_rgb.rows[colour][column];
      grey.offset[row] += share * to_rgb.offset[colour];
    }
  }
  return grey;
}

}  // namespace gsttorch
