// Matrices in Kaldi's archives: float, double, compressed in any of the three ways, or text.
#pragma once

#include <cstdint>
#include <vector>

#include "data/kaldi/matrix_place.h"

namespace ds::data {

constexpr int64_t kMostMatrixValues = int64_t{1} << 28;

struct MatrixSize {
  int32_t rows = 0, columns = 0;

  bool operator==(const MatrixSize&) const = default;
};

template <class T>
struct Matrix {
  MatrixSize size;
  std::vector<T> values;  // row after row
};

// The size of what the place selects. Of a binary matrix it reads only the header, and checks that the file holds the
// rest. Throws, naming the file, the offset and the cause.
MatrixSize probe_matrix(const MatrixPlace& place);

// T is float or double. Throws as probe_matrix() does, before memory is taken, and for values that are not finite.
template <class T>
Matrix<T> read_matrix(const MatrixPlace& place);

}  // namespace ds::data
