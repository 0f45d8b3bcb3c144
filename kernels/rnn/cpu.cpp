// Only the product with weight_hh is inside the time loop. The input product before it, and the gradients of the input
// and of both weights after it, are large products over all frames.
#include <algorithm>
#include <array>
#include <vector>

#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/rnn/cpu_cells.h"
#include "kernels/rnn/cpu_schedule.h"
#include "kernels/rnn/rnn.h"

namespace ds::kernels {

using namespace cpu;

namespace {

// Matrices that live as long as it does.
class Workspace {
 public:
  Matrix make(CpuStream& stream, int64_t rows, int64_t cols) {
    const int64_t stride = spread_stride(cols);
    return {buffers_.emplace_back(stream.allocate_array<float>(rows * stride)).as<float>(), rows, cols, stride};
  }

  Matrix zeros(CpuStream& stream, int64_t rows, int64_t cols) {
    const Matrix matrix = make(stream, rows, cols);
    stream.zero(matrix.data, buffers_.back().bytes());
    return matrix;
  }

 private:
  std::vector<Buffer> buffers_;
};

// What one direction knows of each frame; see CellForward.
struct Frames {
  Matrix gates, extra;
  Matrix h;  // the state before the frame
};

struct RnnHistory : SavedState {
  Workspace memory;
  std::array<Frames, 2> frames;
};

// Where the packed weights of a forward pass lie in their buffer. Each gate of weight_hh is packed on its own, so that
// a range of units starts on a panel in all of them.
class ForwardWeights {
 public:
  ForwardWeights(const RnnShape& shape, Precision precision)
      : shape_(shape),
        precision_(precision),
        width_(int64_t{shape.gates()} * shape.hidden),
        input_size_(Packed::size(shape.inputs, width_, precision)),
        gate_size_(Packed::size(shape.hidden, shape.hidden, precision)),
        direction_size_(input_size_ + shape.gates() * gate_size_) {}

  Packed input(const Buffer& memory, int direction) const {
    return {memory.as<float>() + direction * direction_size_, shape_.inputs, width_, precision_};
  }

  Packed gate(const Buffer& memory, int direction, int64_t gate) const {
    float* data = memory.as<float>() + direction * direction_size_ + input_size_ + gate * gate_size_;
    return {data, shape_.hidden, shape_.hidden, precision_};
  }

  Buffer pack_all(CpuStream& stream, const std::array<RnnTensors<In>, 2>& weights) const {
    Buffer memory = stream.allocate_array<float>(shape_.directions * direction_size_);
    for (int d = 0; d < shape_.directions; ++d) {
      pack(stream, matrix_of(weights[d].weight_ih), Order::transposed, input(memory, d));
      for (int64_t g = 0; g < shape_.gates(); ++g) {
        const ConstMatrix rows = matrix_of(weights[d].weight_hh).row_range(Range{g, g + 1} * shape_.hidden);
        pack(stream, rows, Order::transposed, gate(memory, d, g));
      }
    }
    return memory;
  }

 private:
  RnnShape shape_;
  Precision precision_;
  int64_t width_, input_size_, gate_size_, direction_size_;
};

// One direction's working rows, by rank. Steps alternate between the two `h`, since other threads still read the old.
struct ForwardState {
  std::array<Matrix, 2> h;
  Matrix c, v;
  Matrix y;  // by frame
};

struct BackwardState {
  std::array<Matrix, 2> dv;
  Matrix dh, dc;
  Packed weight_hh;
};

void copy_units(const float* from, Range units, float* to) {
  std::copy(from + units.begin, from + units.end, to + units.begin);
}

void store_final_state(const Layout& layout, const ForwardState& state, Matrix y) {
  for (int32_t rank = 0; rank < layout.count(); ++rank) {
    const int32_t sequence = layout.longest_first()[rank];
    std::copy_n(state.h[layout.length(sequence) % 2].row(rank), state.c.cols, y.row(sequence));
    std::copy_n(state.c.row(rank), state.c.cols, y.row(sequence) + state.c.cols);
  }
}

void load_final_gradient(const Layout& layout, ConstMatrix dy, const BackwardState& state) {
  for (int32_t rank = 0; rank < layout.count(); ++rank) {
    const float* row = dy.row(layout.longest_first()[rank]);
    std::copy_n(row, state.dh.cols, state.dh.row(rank));
    std::copy_n(row + state.dh.cols, state.dc.cols, state.dc.row(rank));
  }
}

// Turns the saved gates into du, and a GRU's saved v_n into dv_n.
void backpropagate_through_time(CpuStream& stream, const RnnBackward& a, const std::array<Frames, 2>& frames) {
  const int64_t hidden = a.shape.hidden, width = a.shape.gates() * hidden, sequences = a.layout.count();
  const int64_t packed_size = Packed::size(width, hidden, a.precision);
  const Buffer packed = stream.allocate_array<float>(a.shape.directions * packed_size);
  Workspace scratch;
  std::array<BackwardState, 2> states;
  for (int d = 0; d < a.shape.directions; ++d) {
    states[d] = {.dv = {scratch.make(stream, sequences, width), scratch.make(stream, sequences, width)},
                 .dh = scratch.zeros(stream, sequences, hidden),
                 .dc = scratch.zeros(stream, sequences, hidden),
                 .weight_hh = Packed(packed.as<float>() + d * packed_size, width, hidden, a.precision)};
    pack(stream, matrix_of(a.weights[d].weight_hh), Order::as_is, states[d].weight_hh);
  }

  const ConstMatrix dy = matrix_of(a.dy);
  const bool final_only = a.shape.output == RnnOutput::final_state;
  const Matrix no_dy = scratch.zeros(stream, final_only ? 1 : 0, hidden);
  if (final_only) load_final_gradient(a.layout, dy, states[0]);
  const Cell cell = cell_functions(a.shape.cell);
  const RnnSchedule schedule(a.shape, a.layout);
  schedule.run(stream, /*last_step_first=*/true, [&](const StepPart& part) {
    const BackwardState& state = states[part.direction];
    const Frames& saved = frames[part.direction];
    const Range continuing = part.ranks & schedule.active(part.step + 1);
    part.sweep(1, state.weight_hh, [&](int64_t /*gate*/, Range units) {
      const Matrix dh = state.dh.row_range(continuing).col_range(units);
      multiply(state.dv[(part.step + 1) % 2].row_range(continuing), Order::as_is, state.weight_hh, {.col = units.begin},
               Addend::of(dh), dh);
    });
    for (int64_t rank = part.ranks.begin; rank < part.ranks.end; ++rank) {
      const int64_t frame = schedule.frame(part, rank);
      cell.backward({.hidden = hidden,
                     .units = part.units,
                     .gates = saved.gates.row(frame),
                     .extra = saved.extra.row(frame),
                     .h = saved.h.row(frame),
                     .dy = final_only ? no_dy.data : dy.row(frame) + a.shape.first_column(part.direction),
                     .dh = state.dh.row(rank),
                     .dc = state.dc.row(rank),
                     .dv = state.dv[part.step % 2].row(rank)});
    }
  });
}

void add_parameter_gradients(CpuStream& stream, const RnnBackward& a, const Frames& frames,
                             const RnnTensors<InOut>& gradients) {
  const RnnShape& shape = a.shape;
  const ConstMatrix du = frames.gates;
  const Matrix dweight_hh = matrix_of(gradients.weight_hh);
  float* dbias_ih = gradients.bias_ih.as<float>();
  float* dbias_hh = gradients.bias_hh.as<float>();
  add_transposed_product(stream, du, matrix_of(a.x), matrix_of(gradients.weight_ih), a.precision);

  // dv is du, but for a GRU's last gate.
  const Range shared = {0, shape.cell == RnnCell::gru ? du.cols - shape.hidden : du.cols}, last = {shared.end, du.cols};
  add_transposed_product(stream, du.col_range(shared), frames.h, dweight_hh.row_range(shared), a.precision);
  add_column_sums(stream, du.col_range(shared), {dbias_ih, dbias_hh});
  if (last.size() == 0) return;
  add_transposed_product(stream, frames.extra, frames.h, dweight_hh.row_range(last), a.precision);
  add_column_sums(stream, du.col_range(last), {dbias_ih + last.begin});
  add_column_sums(stream, frames.extra, {dbias_hh + last.begin});
}

}  // namespace

void run(CpuStream& stream, const RnnForward& a) {
  const int64_t hidden = a.shape.hidden, width = a.shape.gates() * hidden;
  const int64_t sequences = a.layout.count(), total = a.layout.total();
  const bool training = a.saved != nullptr;
  const ForwardWeights weights(a.shape, a.precision);
  auto history = std::make_unique<RnnHistory>();
  for (int d = 0; d < a.shape.directions; ++d) {
    history->frames[d] = {.gates = history->memory.make(stream, total, width),
                          .extra = history->memory.make(stream, training ? total : sequences, hidden),
                          .h = history->memory.make(stream, training ? total : 0, hidden)};
  }
  const auto packed =
      WeightCache::packed(stream, a.cache, a.precision, [&] { return weights.pack_all(stream, a.weights); });

  Workspace scratch;
  std::array<ForwardState, 2> states;
  const bool final_only = a.shape.output == RnnOutput::final_state, summing = a.shape.addends() == 2;
  const Buffer second_y = stream.allocate_array<float>(summing ? total * hidden : 0);
  for (int d = 0; d < a.shape.directions; ++d) {
    states[d] = {.h = {scratch.zeros(stream, sequences, hidden), scratch.make(stream, sequences, hidden)},
                 .c = scratch.zeros(stream, sequences, hidden),
                 .v = scratch.make(stream, sequences, width),
                 .y = summing && d == 1 ? Matrix{second_y.as<float>(), total, hidden}
                                        : matrix_of(a.y).col_range(Range{0, hidden} + a.shape.first_column(d))};
    multiply(stream, matrix_of(a.x), weights.input(*packed, d), Addend::bias(a.weights[d].bias_ih.as<float>()),
             history->frames[d].gates);
  }
  if (a.carried.given()) {
    std::copy_n(matrix_of(a.carried).row(0), hidden, states[0].h[0].data);
    std::copy_n(matrix_of(a.carried).row(1), hidden, states[0].c.data);
  }

  const Cell cell = cell_functions(a.shape.cell);
  const RnnSchedule schedule(a.shape, a.layout);
  schedule.run(stream, /*last_step_first=*/false, [&](const StepPart& part) {
    const ForwardState& state = states[part.direction];
    const Frames& saved = history->frames[part.direction];
    const Matrix h = state.h[part.step % 2], next_h = state.h[(part.step + 1) % 2];
    part.sweep(a.shape.gates(), weights.gate(*packed, 0, 0), [&](int64_t gate, Range units) {
      const Range cols = units + gate * hidden;
      multiply(h.row_range(part.ranks), Order::as_is, weights.gate(*packed, part.direction, gate), {.col = units.begin},
               Addend::bias(a.weights[part.direction].bias_hh.as<float>() + cols.begin),
               state.v.row_range(part.ranks).col_range(cols));
    });
    for (int64_t rank = part.ranks.begin; rank < part.ranks.end; ++rank) {
      const int64_t frame = schedule.frame(part, rank);
      cell.forward({.hidden = hidden,
                    .units = part.units,
                    .gates = saved.gates.row(frame),
                    .v = state.v.row(rank),
                    .h = h.row(rank),
                    .next_h = next_h.row(rank),
                    .c = state.c.row(rank),
                    .extra = saved.extra.row(training ? frame : rank)});
      if (!final_only) copy_units(next_h.row(rank), part.units, state.y.row(frame));
      if (training) copy_units(h.row(rank), part.units, saved.h.row(frame));
    }
  });

  if (final_only) store_final_state(a.layout, states[0], matrix_of(a.y));
  if (a.carried.given()) store_final_state(a.layout, states[0], {a.carried.as<float>(), 1, 2 * hidden});
  if (summing) run(stream, Accumulate{.x = {second_y.data(), DType::f32, total, hidden}, .y = a.y});
  if (training) *a.saved = std::move(history);
}

void run(CpuStream& stream, const RnnBackward& a) {
  const std::array<Frames, 2>& frames = static_cast<const RnnHistory&>(*a.saved).frames;
  backpropagate_through_time(stream, a, frames);
  for (int d = 0; d < a.shape.directions; ++d) {
    if (a.dweights[d].weight_ih.given()) add_parameter_gradients(stream, a, frames[d], a.dweights[d]);
    if (!a.dx.given()) continue;
    const Matrix dx = matrix_of(a.dx);
    multiply(stream, frames[d].gates, a.weights[d].weight_ih, Order::as_is, a.precision,
             d == 0 ? Addend{} : Addend::of(dx), dx);
  }
}

}  // namespace ds::kernels
