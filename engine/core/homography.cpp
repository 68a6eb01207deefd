#include "engine/core/homography.hpp"

namespace gsttorch {

Homography Homography::between(const Box& from, const Box& to) {
  const float scale_x = to.width() / from.width();
  const float scale_y = to.height() / from.height();
  return scaling(scale_x, scale_y, to.left - scale_x * from.left, to.top - scale_y * from.top);
}

Box Homography::operator()(const Box& box) const {
  const auto corner = [&](float x, float y) {
    const Position mapped = (*this)(Position{x, y});
    return Box{mapped.x, mapped.y, mapped.x, mapped.y};
  };
  return hull_of(hull_of(corner(box.left, box.top), corner(box.right, box.top)),
                 hull_of(corner(box.left, box.bottom), corner(box.right, box.bottom)));
}

Homography Homography::then(const Homography& next) const {
  Homography product;
  for (int i = 0; i < 9; ++i) {
    double sum = 0;
    for (int k = 0; k < 3; ++k) sum += double{next.matrix[i / 3 * 3 + k]} * matrix[k * 3 + i % 3];
    product.matrix[i] = static_cast<float>(sum);
  }
  return product;
}

Homography Homography::inverse() const {
  const auto at = [&](int row, int column) -> double { return matrix[row % 3 * 3 + column % 3]; };
  const auto cofactor = [&](int row, int column) {
    return at(row + 1, column + 1) * at(row + 2, column + 2) - at(row + 1, column + 2) * at(row + 2, column + 1);
  };
  const double determinant = at(0, 0) * cofactor(0, 0) + at(0, 1) * cofactor(0, 1) + at(0, 2) * cofactor(0, 2);
  Homography inverted;
  for (int i = 0; i < 9; ++i) inverted.matrix[i] = static_cast<float>(cofactor(i % 3, i / 3) / determinant);
  return inverted;
}

bool Homography::keeps_axes() const {
  const bool is_affine = matrix[6] == 0 && matrix[7] == 0;
  return is_affine && ((matrix[1] == 0 && matrix[3] == 0) || (matrix[0] == 0 && matrix[4] == 0));
}

}  // namespace gsttorch
