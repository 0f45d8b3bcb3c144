// A 1-D convolution as batched products, with nothing unfolded. Each group of channels lies on a timeline: the
// sequences end to end with zeros between them, each starting at a multiple of the stride. A window is then a run of
// adjacent values. Neighbouring windows overlap, which the rows of a cuBLAS matrix may not, but every p-th window does
// not, for p = ceil(kernel / stride). So p interleaved products, in one call, give all outputs.
//
// No filter is padded with zeros, so an output reads only its own window, and a NaN stays in its sequence. One sequence
// with no padding and no groups is its own timeline, and is neither copied there nor back.
#include <vector>

#include "kernels/base/cuda/batched_product.h"
#include "kernels/base/cuda/row_runs.h"
#include "kernels/base/cuda/rows.cuh"
#include "kernels/conv1d/cuda_methods.h"

namespace ds::kernels::cuda {
namespace {

// Taps phase, phase + stride, ... are those that reach the inputs phase, phase + stride, ...
struct Phases {
  int32_t kernel, stride;

  __host__ __device__ int32_t taps_in(int32_t phase) const { return kernel / stride + (phase < kernel % stride); }
  __host__ __device__ int32_t taps_before(int32_t phase) const {
    return kernel / stride * phase + std::min(phase, kernel % stride);
  }
};

// [out_channels, kernel, group_inputs], in the order of a window.
__device__ int64_t window_order(const Conv1dShape& shape, int64_t output, int32_t input, int32_t tap) {
  return (output * shape.kernel + tap) * shape.group_inputs() + input;
}

// [in_channels, kernel, group_outputs], phase after phase, each with its taps reversed.
__device__ int64_t reversed_order(const Conv1dShape& shape, int32_t output, int32_t input, int32_t tap) {
  const int32_t place = Phases{shape.kernel, shape.stride}.taps_before(tap % shape.stride + 1) - 1 - tap / shape.stride;
  const int64_t channel = output / shape.group_outputs() * shape.group_inputs() + input;
  return (channel * shape.kernel + place) * shape.group_outputs() + output % shape.group_outputs();
}

// A block to an output channel's filter. Calls visit(index in the weight, input, tap).
template <class Visit>
__device__ void for_own_filter(const Conv1dShape& shape, const Visit& visit) {
  const int32_t inputs = shape.group_inputs();
  for (const int k : block_stride(shape.kernel * inputs))
    visit((int64_t{blockIdx.x} * inputs + k % inputs) * shape.kernel + k / inputs, k % inputs, k / inputs);
}

__global__ void order_filters(Conv1dShape shape, bool reversed, const float* __restrict__ weight, FloatsOut filters) {
  const auto output = static_cast<int32_t>(blockIdx.x);
  for_own_filter(shape, [&](int64_t i, int32_t input, int32_t tap) {
    filters.set(reversed ? reversed_order(shape, output, input, tap) : window_order(shape, output, input, tap),
                weight[i]);
  });
}

__global__ void add_ordered_gradient(Conv1dShape shape, const float* __restrict__ dfilters, float* dweight) {
  for_own_filter(shape, [&](int64_t i, int32_t input, int32_t tap) {
    dweight[i] += dfilters[window_order(shape, blockIdx.x, input, tap)];
  });
}

// A tensor or scratch memory, as a product reads or writes it.
struct TimelineRows {
  TimelineRows(const In& tensor) : view{const_cast<void*>(tensor.data), tensor.dtype, tensor.rows, tensor.cols} {}
  TimelineRows(CudaStream& stream, DType type, int64_t rows, int64_t cols)
      : memory(stream.allocate(rows * cols * size_of(type))), view{memory.data(), type, rows, cols} {}

  Buffer memory;
  Out view;
};

// A row of `cols` values at element `first`, and then at every `stride` more.
template <class Void>
Matrix rows_at(const View<Void>& all, int64_t first, int64_t rows, int64_t cols, int64_t stride) {
  const char* start = static_cast<const char*>(all.data) + first * size_of(all.dtype);
  return {.data = start, .rows = rows, .cols = cols, .stride = stride, .dtype = all.dtype};
}

Product product_at(const Out& all, int64_t first) {
  return Out{static_cast<char*>(all.data) + first * size_of(all.dtype), all.dtype};
}

// The product of `windows`, whose rows may overlap, and `filters`. Its rows go `stride` apart.
void slide(CudaStream& stream, Precision precision, const Matrix& windows, const Matrix& filters, const Out& result,
           int64_t first, int64_t stride) {
  const int64_t apart = ceil_div(windows.cols, windows.stride), whole = windows.rows / apart;
  const auto multiply = [&](int64_t row, int64_t count, int64_t rows) {
    const Matrix spaced =
        rows_at(In{windows.data, windows.dtype}, row * windows.stride, rows, windows.cols, apart * windows.stride);
    set_products(stream, precision, count, {spaced, windows.stride}, {filters, 0},
                 {product_at(result, first + row * stride), apart * stride, stride});
  };
  multiply(0, apart, whole);
  if (whole * apart < windows.rows) multiply(whole * apart, windows.rows - whole * apart, 1);
}

class Conv1dTimeline {
 public:
  template <class Args>
  Conv1dTimeline(CudaStream& stream, const Args& a)
      : stream_(stream),
        shape_(a.shape),
        type_(weight_type(a.precision)),
        apart_(ceil_div(shape_.kernel, shape_.stride)),
        in_place_(a.x_layout.count() == 1 && shape_.groups == 1 && shape_.pad_before == 0 && shape_.pad_after == 0 &&
                  a.x.dtype == type_ && (type_ == DType::f32 || in_whole_units(a.x))) {
    for (int32_t s = 0; s < a.x_layout.count(); ++s)
      add_sequence(a.x_layout.offset(s), a.x_layout.length(s), a.y_layout.offset(s), a.y_layout.length(s));
    if (!in_place_) strides_ = ceil_div(strides_, apart_) * apart_;  // so that all products have as many rows
    outputs_ = in_place_ ? a.y_layout.total() : strides_;
  }

  bool in_place() const { return in_place_; }
  int64_t outputs() const { return outputs_; }

  Buffer filters(const In& weight, bool reversed) const {
    Buffer ordered = stream_.allocate(weight.size() * size_of(type_));
    launch(stream_, order_filters, block_per_row(weight.rows, weight.cols), shape_, reversed, weight.as<float>(),
           {ordered.data(), type_});
    return ordered;
  }

  TimelineRows lay_input(const In& x) const {
    return in_place_ ? TimelineRows(x) : lay(x, x_runs_, (strides_ + apart_ - 1) * shape_.stride);
  }

  // The input's gradient reads this many rows of zeros before the first output's.
  int64_t gradient_lead() const { return apart_ - 1; }
  TimelineRows lay_gradient(const In& dy) const {
    std::vector<RowRun> runs = {{.from = 0, .count = 0, .to = 0, .room = gradient_lead()}};
    for (RowRun run : y_runs_) {
      run.to += gradient_lead();
      runs.push_back(run);
    }
    return lay(dy, std::move(runs), gradient_lead() + strides_);
  }

  // Where the products put y or dx, and the way from there. Groups lie side by side.
  TimelineRows room_for_output(const Out& y) const { return room_for(y, outputs_); }
  TimelineRows room_for_input(const Out& dx) const { return room_for(dx, strides_ * shape_.stride); }
  void take_output(const In& from, const In& bias, const Out& y) const { take(y_runs_, from, bias, y); }
  void take_input(const In& from, const Out& dx) const { take(x_runs_, from, {}, dx); }

 private:
  // The zeros before the next sequence also pad this one's end.
  void add_sequence(int64_t x_first, int64_t inputs, int64_t y_first, int64_t outputs) {
    if (inputs == 0) return;
    const int64_t last_window_end = outputs == 0 ? 0 : (outputs - 1) * shape_.stride + shape_.kernel;
    const int64_t frames = std::max(shape_.pad_before + inputs, last_window_end - shape_.pad_before);
    const int64_t room = std::max(outputs, ceil_div(frames, shape_.stride));
    x_runs_.push_back({x_first, inputs, strides_ * shape_.stride, room * shape_.stride, shape_.pad_before});
    y_runs_.push_back({y_first, outputs, strides_, room});
    strides_ += room;
  }

  TimelineRows lay(const In& x, std::vector<RowRun> runs, int64_t rows) const {
    TimelineRows timeline(stream_, type_, rows, x.cols);
    runs.back().room = rows - runs.back().to;
    move_runs(stream_, {.runs = runs, .x = x, .y = timeline.view, .groups = shape_.groups});
    return timeline;
  }

  TimelineRows room_for(const Out& result, int64_t rows) const {
    return in_place_ ? TimelineRows(result) : TimelineRows(stream_, result.dtype, rows, result.cols);
  }

  void take(std::vector<RowRun> runs, const In& from, const In& bias, const Out& result) const {
    if (in_place_) return;
    for (RowRun& run : runs) run = {.from = run.to + run.lead, .count = run.count, .to = run.from};
    move_runs(stream_, {.runs = runs, .x = from, .y = result, .bias = bias});
  }

  CudaStream& stream_;
  Conv1dShape shape_;
  DType type_;
  int64_t apart_;
  bool in_place_;
  int64_t strides_ = 0, outputs_ = 0;  // the timeline's length in strides, and the windows that are computed
  std::vector<RowRun> x_runs_, y_runs_;
};

// The taps of one stride are adjacent and do not overlap from window to window, so they share a product.
void add_timeline_weight_gradient(CudaStream& stream, const Conv1dBackward& a, const Conv1dTimeline& timeline,
                                  const In& dy) {
  const Conv1dShape& shape = a.shape;
  const int64_t inputs = shape.group_inputs(), outputs = shape.group_outputs(), step = shape.stride * inputs;
  const int64_t whole = shape.kernel / shape.stride, rows = timeline.outputs();
  const TimelineRows x = timeline.lay_input(a.x), dfilters(stream, DType::f32, a.weight.rows, a.weight.cols);
  for (int64_t g = 0; g < shape.groups; ++g) {
    const Matrix gradient = rows_at(dy, (g * dy.rows + timeline.gradient_lead()) * outputs, rows, outputs, outputs);
    const auto multiply = [&](int64_t first, int64_t count, int64_t width) {
      set_products(stream, a.precision, count, {gradient.t(), 0},
                   {rows_at(x.view, g * x.view.rows * inputs + first, rows, width, step), step},
                   {product_at(dfilters.view, g * outputs * shape.window_size() + first), shape.window_size(), step});
    };
    multiply(0, whole, step);
    multiply(whole * step, 1, shape.window_size() - whole * step);
  }
  launch(stream, add_ordered_gradient, block_per_row(a.weight.rows, a.weight.cols), shape, dfilters.view.as<float>(),
         a.dweight.as<float>());
}

// Each phase of the stride is a convolution of dy at a stride of 1.
void set_timeline_input_gradient(CudaStream& stream, const Conv1dBackward& a, const Conv1dTimeline& timeline,
                                 const In& dy) {
  const Conv1dShape& shape = a.shape;
  const int64_t inputs = shape.group_inputs(), outputs = shape.group_outputs(), filter_size = shape.kernel * outputs;
  const Phases phases{shape.kernel, shape.stride};
  const Buffer reversed = timeline.filters(a.weight, /*reversed=*/true);
  const TimelineRows dx = timeline.room_for_input(a.dx);
  if (shape.kernel < shape.stride) stream.zero(dx.view.data, dx.view.size() * size_of(dx.view.dtype));
  for (int64_t g = 0; g < shape.groups; ++g) {
    for (int32_t phase = 0; phase < std::min(shape.stride, shape.kernel); ++phase) {
      const int64_t taps = phases.taps_in(phase), first_row = g * dy.rows + timeline.gradient_lead() - (taps - 1);
      const Matrix windows =
          rows_at(dy, first_row * outputs, ceil_div(dx.view.rows - phase, shape.stride), taps * outputs, outputs);
      const Matrix filters =
          rows_at(In{reversed.data(), dy.dtype}, g * inputs * filter_size + phases.taps_before(phase) * outputs, inputs,
                  taps * outputs, filter_size);
      slide(stream, a.precision, windows, filters.t(), dx.view, phase * a.dx.cols + g * inputs,
            shape.stride * a.dx.cols);
    }
  }
  timeline.take_input(dx.view, a.dx);
}

}  // namespace

bool conv1d_on_timeline(CudaStream& stream, const Conv1dForward& a) {
  const Conv1dShape& shape = a.shape;
  const int64_t inputs = shape.group_inputs(), outputs = shape.group_outputs(), depth = shape.window_size();
  const Conv1dTimeline timeline(stream, a);
  const auto ordered =
      WeightCache::packed(stream, a.cache, a.precision, [&] { return timeline.filters(a.weight, /*reversed=*/false); });
  const TimelineRows x = timeline.lay_input(a.x), y = timeline.room_for_output(a.y);
  for (int64_t g = 0; g < shape.groups; ++g) {
    const Matrix windows = rows_at(x.view, g * x.view.rows * inputs, timeline.outputs(), depth, shape.stride * inputs);
    const Matrix filters = rows_at(In{ordered->data(), x.view.dtype}, g * outputs * depth, outputs, depth, depth);
    slide(stream, a.precision, windows, filters.t(), y.view, g * outputs, shape.out_channels);
  }
  timeline.take_output(y.view, a.bias, a.y);
  return !timeline.in_place();
}

void conv1d_on_timeline(CudaStream& stream, const Conv1dBackward& a) {
  const Conv1dTimeline timeline(stream, a);
  const TimelineRows dy = timeline.lay_gradient(a.dy);
  add_timeline_weight_gradient(stream, a, timeline, dy.view);
  if (a.dx.given()) set_timeline_input_gradient(stream, a, timeline, dy.view);
}

}  // namespace ds::kernels::cuda
