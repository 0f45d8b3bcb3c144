#include "tests/cuda_sim/libraries/recurrence.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/random.h"
#include "tests/cuda_sim/libraries/narrow_values.h"

namespace ds::sim {
namespace {

constexpr int64_t kGap = 4;

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

float as_stored(float value, cudaDataType type) {
  return type == CUDA_R_32F ? value : from_16_bits(to_16_bits(value, type), type);
}

// One direction's walk through the steps. A row of `kept` has a slot for each gate and one more: the LSTM's cell
// state, or the GRU's R h + b of its third gate, whose gradient differs from that of W x + b.
struct Walk {
  const RecurrentLayer& layer;
  const Packing& packing;
  int direction;

  int step(int nth) const { return direction == 0 ? nth : packing.steps() - 1 - nth; }
  int before(int t) const { return direction == 0 ? t - 1 : t + 1; }
  // How many sequences of step t had a step before it. They come first.
  int64_t continuing(int t) const { return std::min(packing.running(t), packing.running(before(t))); }
  int64_t y_width() const { return int64_t{layer.directions} * layer.hidden; }
  int64_t y_at(int64_t row) const { return row * y_width() + direction * layer.hidden; }
  int64_t kept_at(int64_t row, int slot = 0) const {
    return (direction * packing.rows() + row) * layer.kept_width() + slot * layer.hidden;
  }
  int state_slot(int gate) const { return layer.cell == Cell::gru && gate == 2 ? 3 : gate; }

  Operand matrix(const float* weights, int id) const {
    const LinearPlace& place = layer.place(direction, id);
    return {weights + place.matrix, layer.hidden, place.columns, place.columns};
  }
  Operand slots(const float* kept, int64_t row, int64_t count, int slot) const {
    return {kept + kept_at(row, slot), count, layer.hidden, layer.kept_width()};
  }
  Operand previous_states(const float* y, int t) const {
    return {y + y_at(packing.first_row(before(t))), continuing(t), layer.hidden, y_width()};
  }
};

// The slots of one hidden unit at one frame.
struct Unit {
  float* first;
  int64_t stride;

  float& operator[](int slot) const { return first[slot * stride]; }
};

// Turns the sums in `u` into what the backward pass needs, and returns the new hidden state.
float cell_forward(Cell cell, Unit u, float h, float c) {
  if (cell == Cell::tanh) return u[0] = std::tanh(u[0]);
  u[0] = sigmoid(u[0]);
  u[1] = sigmoid(u[1]);
  if (cell == Cell::gru) {
    u[2] = std::tanh(u[2] + u[0] * u[3]);
    return (1 - u[1]) * u[2] + u[1] * h;
  }
  u[2] = std::tanh(u[2]);
  u[3] = sigmoid(u[3]);
  u[4] = u[1] * c + u[0] * u[2];
  return u[3] * std::tanh(u[4]);
}

// Turns `u` into the gradients of the sums. `dh` and `dc` become what reaches the previous states directly.
void cell_backward(Cell cell, Unit u, float h, float c, float& dh, float& dc) {
  if (cell == Cell::tanh) {
    u[0] = dh * (1 - u[0] * u[0]);
    dh = 0;
  } else if (cell == Cell::gru) {
    const float r = u[0], z = u[1], n = u[2], dn = dh * (1 - z) * (1 - n * n);
    u[0] = dn * u[3] * r * (1 - r);
    u[1] = dh * (h - n) * z * (1 - z);
    u[2] = dn;
    u[3] = dn * r;
    dh *= z;
  } else {
    const float i = u[0], f = u[1], g = u[2], o = u[3], squashed = std::tanh(u[4]);
    dc += dh * o * (1 - squashed * squashed);
    u[0] = dc * g * i * (1 - i);
    u[1] = dc * c * f * (1 - f);
    u[2] = dc * i * (1 - g * g);
    u[3] = dh * squashed * o * (1 - o);
    dc *= f;
    dh = 0;
  }
}

// Calls visit(sequence, j, unit, previous h, previous c) for each hidden unit j of each sequence at step t.
template <class Visit>
void for_each_unit(const Walk& walk, int t, const float* y, float* kept, const Visit& visit) {
  for (int64_t sequence = 0; sequence < walk.packing.running(t); ++sequence) {
    const bool continues = sequence < walk.continuing(t);
    const int64_t previous = continues ? walk.packing.first_row(walk.before(t)) + sequence : 0;
    for (int j = 0; j < walk.layer.hidden; ++j) {
      visit(sequence, j, Unit{kept + walk.kept_at(walk.packing.first_row(t) + sequence) + j, walk.layer.hidden},
            continues ? y[walk.y_at(previous) + j] : 0,
            continues ? kept[walk.kept_at(previous, walk.layer.gates()) + j] : 0);
    }
  }
}

// Calls visit(index in the weight space, index in `kept`) for each bias at each frame.
template <class Visit>
void for_each_bias(const Walk& walk, const Visit& visit) {
  const int gates = walk.layer.gates();
  for (int id = 0; id < 2 * gates; ++id) {
    const int64_t bias = walk.layer.place(walk.direction, id).bias;
    for (int64_t row = 0; row < walk.packing.rows(); ++row) {
      const int64_t slot = walk.kept_at(row, id < gates ? id : walk.state_slot(id - gates));
      for (int j = 0; j < walk.layer.hidden; ++j) visit(bias + j, slot + j);
    }
  }
}

}  // namespace

RecurrentLayer::RecurrentLayer(Cell its_cell, int its_inputs, int its_hidden, int its_directions,
                               Precision its_precision, cudaDataType its_type)
    : cell(its_cell),
      inputs(its_inputs),
      hidden(its_hidden),
      directions(its_directions),
      precision(its_precision),
      type(its_type),
      places_(directions * 2 * gates()) {
  std::vector<size_t> pieces(2 * places_.size());
  std::iota(pieces.begin(), pieces.end(), 0);
  Random(RandomKey(inputs) / hidden).shuffle(pieces);
  for (const size_t piece : pieces) {
    LinearPlace& place = places_[piece / 2];
    place.columns = static_cast<int>(piece / 2) % (2 * gates()) < gates() ? inputs : hidden;
    const bool is_matrix = piece % 2 == 0;
    gaps_.push_back(weight_count_);
    (is_matrix ? place.matrix : place.bias) = weight_count_ + kGap;
    weight_count_ += kGap + hidden * (is_matrix ? place.columns : 1);
  }
}

bool RecurrentLayer::gaps_are_zero(const float* weights) const {
  return std::all_of(gaps_.begin(), gaps_.end(),
                     [&](int64_t gap) { return std::count(weights + gap, weights + gap + kGap, 0.0F) == kGap; });
}

Packing::Packing(const std::vector<int>& falling_lengths) : first_rows_{0} {
  for (int step = 0; step < falling_lengths.front(); ++step) {
    first_rows_.push_back(rows() + std::count_if(falling_lengths.begin(), falling_lengths.end(),
                                                 [&](int length) { return length > step; }));
  }
}

void recur_forward(const RecurrentLayer& layer, const Packing& packing, const float* weights, const float* x, float* y,
                   EndStates<const float> first, EndStates<float> last, float* kept) {
  std::fill_n(kept, layer.directions * packing.rows() * layer.kept_width(), 0.0F);
  for (int direction = 0; direction < layer.directions; ++direction) {
    const Walk walk{layer, packing, direction};
    for_each_bias(walk, [&](int64_t bias, int64_t slot) { kept[slot] += weights[bias]; });
    for (int gate = 0; gate < layer.gates(); ++gate) {
      add_product(kept + walk.kept_at(0, gate), layer.kept_width(), {x, packing.rows(), layer.inputs, layer.inputs},
                  walk.matrix(weights, gate).t(), layer.precision);
    }
    for (int nth = 0; nth < packing.steps(); ++nth) {
      const int t = walk.step(nth);
      const int64_t row = packing.first_row(t);
      for (int gate = 0; nth > 0 && gate < layer.gates(); ++gate) {
        add_product(kept + walk.kept_at(row, walk.state_slot(gate)), layer.kept_width(), walk.previous_states(y, t),
                    walk.matrix(weights, layer.gates() + gate).t(), layer.precision);
      }
      const int64_t continuing = walk.continuing(t), starting = packing.running(t) - continuing;
      for (int gate = 0; first.h != nullptr && starting > 0 && gate < layer.gates(); ++gate) {
        const float* h = first.h + (direction * packing.running(0) + continuing) * layer.hidden;
        add_product(kept + walk.kept_at(row + continuing, walk.state_slot(gate)), layer.kept_width(),
                    {h, starting, layer.hidden, layer.hidden}, walk.matrix(weights, layer.gates() + gate).t(),
                    layer.precision);
      }
      for_each_unit(walk, t, y, kept, [&](int64_t sequence, int j, Unit unit, float h, float c) {
        const int64_t state = (direction * packing.running(0) + sequence) * layer.hidden + j;
        if (sequence >= continuing && first.h != nullptr) h = first.h[state];
        if (sequence >= continuing && first.c != nullptr) c = first.c[state];
        y[walk.y_at(row + sequence) + j] = as_stored(cell_forward(layer.cell, unit, h, c), layer.type);
        for (int slot = 0; slot <= layer.gates(); ++slot) unit[slot] = as_stored(unit[slot], layer.type);
        if (last.h != nullptr) last.h[state] = y[walk.y_at(row + sequence) + j];
        if (last.c != nullptr) last.c[state] = unit[layer.gates()];
      });
    }
  }
}

void recur_backward_data(const RecurrentLayer& layer, const Packing& packing, const float* weights, const float* y,
                         const float* dy, EndStates<const float> dlast, float* dx, float* kept) {
  std::fill_n(dx, packing.rows() * layer.inputs, 0.0F);
  for (int direction = 0; direction < layer.directions; ++direction) {
    const Walk walk{layer, packing, direction};
    std::vector<float> dh(packing.running(0) * layer.hidden), dc(dh.size());
    if (dlast.h != nullptr) std::copy_n(dlast.h + direction * dh.size(), dh.size(), dh.begin());
    if (dlast.c != nullptr) std::copy_n(dlast.c + direction * dc.size(), dc.size(), dc.begin());
    for (int nth = packing.steps() - 1; nth >= 0; --nth) {
      const int t = walk.step(nth);
      const int64_t row = packing.first_row(t);
      for_each_unit(walk, t, y, kept, [&](int64_t sequence, int j, Unit unit, float h, float c) {
        const int64_t state = sequence * layer.hidden + j;
        dh[state] += dy[walk.y_at(row + sequence) + j];
        cell_backward(layer.cell, unit, h, c, dh[state], dc[state]);
      });
      for (int gate = 0; gate < layer.gates(); ++gate) {
        add_product(dh.data(), layer.hidden, walk.slots(kept, row, walk.continuing(t), walk.state_slot(gate)),
                    walk.matrix(weights, layer.gates() + gate), layer.precision);
      }
    }
    for (int gate = 0; gate < layer.gates(); ++gate) {
      add_product(dx, layer.inputs, walk.slots(kept, 0, packing.rows(), gate), walk.matrix(weights, gate),
                  layer.precision);
    }
  }
}

void recur_backward_weights(const RecurrentLayer& layer, const Packing& packing, const float* x, const float* y,
                            const float* kept, float* dweights) {
  for (int direction = 0; direction < layer.directions; ++direction) {
    const Walk walk{layer, packing, direction};
    for_each_bias(walk, [&](int64_t bias, int64_t slot) { dweights[bias] += kept[slot]; });
    for (int gate = 0; gate < layer.gates(); ++gate) {
      add_product(dweights + layer.place(direction, gate).matrix, layer.inputs,
                  walk.slots(kept, 0, packing.rows(), gate).t(), {x, packing.rows(), layer.inputs, layer.inputs},
                  layer.precision);
      for (int nth = 1; nth < packing.steps(); ++nth) {
        const int t = walk.step(nth);
        add_product(dweights + layer.place(direction, layer.gates() + gate).matrix, layer.hidden,
                    walk.slots(kept, packing.first_row(t), walk.continuing(t), walk.state_slot(gate)).t(),
                    walk.previous_states(y, t), layer.precision);
      }
    }
  }
}

}  // namespace ds::sim
