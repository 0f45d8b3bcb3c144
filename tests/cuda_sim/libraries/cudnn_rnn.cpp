// cuDNN's v8 recurrent calls, for one layer over packed sequences.
#include <algorithm>
#include <string_view>

#include "kernels/base/cuda/tables.h"
#include "tests/cuda_sim/libraries/cudnn_common.h"
#include "tests/cuda_sim/libraries/narrow_values.h"
#include "tests/cuda_sim/libraries/recurrence.h"

namespace ds::sim {
namespace {

constexpr size_t kSpaceAlignment = 16;
constexpr size_t kLeastWorkBytes = size_t{16} << 20;  // as seen on an H100, in inference too

cudnnDataType_t cudnn_type_of(const RecurrentLayer& layer) {
  return layer.type == CUDA_R_16BF  ? CUDNN_DATA_BFLOAT16
         : layer.type == CUDA_R_16F ? CUDNN_DATA_HALF
                                    : CUDNN_DATA_FLOAT;
}

cudaDataType read_data_type(const LibraryCall& call, cudnnDataType_t type, cudnnDataType_t math_type) {
  if (math_type != CUDNN_DATA_FLOAT) not_imitated("an RNN that does not sum in f32");
  if (type != CUDNN_DATA_BFLOAT16) return type == CUDNN_DATA_HALF ? CUDA_R_16F : CUDA_R_32F;
  call.require(kernels::cuda::cudnn().cudnnGetVersion() >= 91300 && settings().generation >= 8,
               "bf16 needs cuDNN 9.13 and Ampere");
  return CUDA_R_16BF;
}

RecurrentLayer read_layer(const LibraryCall& call, cudnnRNNDescriptor_t descriptor) {
  cudnnRNNAlgo_t algorithm{};
  cudnnRNNMode_t mode{};
  cudnnRNNBiasMode_t bias{};
  cudnnDirectionMode_t direction{};
  cudnnRNNInputMode_t input{};
  cudnnDataType_t type{}, math_type{};
  cudnnMathType_t math{};
  int32_t inputs = 0, hidden = 0, projection = 0, layers = 0;
  cudnnDropoutDescriptor_t dropout = nullptr;
  uint32_t flags = 0;
  require_readable(
      call, cudnnGetRNNDescriptor_v8(descriptor, &algorithm, &mode, &bias, &direction, &input, &type, &math_type, &math,
                                     &inputs, &hidden, &projection, &layers, &dropout, &flags));
  call.require(hidden > 0, "every descriptor must be valid and set");
  call.require(algorithm == CUDNN_RNN_ALGO_STANDARD,
               "the algorithm must be STANDARD: the others refuse variable lengths");
  call.require(input == CUDNN_LINEAR_INPUT || inputs == hidden, "SKIP_INPUT needs as many inputs as hidden units");
  call.require(dropout == nullptr || dropout_was_set(dropout), "the dropout descriptor must be set");
  if (mode == CUDNN_RNN_RELU || bias != CUDNN_RNN_DOUBLE_BIAS || input != CUDNN_LINEAR_INPUT || projection != hidden ||
      layers != 1 || flags != CUDNN_RNN_PADDED_IO_DISABLED) {
    not_imitated("an RNN with ReLU, one bias, skipped input, a projection, several layers or padded input");
  }
  const Cell cell = mode == CUDNN_LSTM ? Cell::lstm : mode == CUDNN_GRU ? Cell::gru : Cell::tanh;
  return {cell,
          inputs,
          hidden,
          direction == CUDNN_BIDIRECTIONAL ? 2 : 1,
          precision_of(math),
          read_data_type(call, type, math_type)};
}

std::vector<int> read_lengths(const LibraryCall& call, const RecurrentLayer& layer, cudnnRNNDataDescriptor_t descriptor,
                              int needed_width) {
  cudnnDataType_t type{};
  cudnnRNNDataLayout_t layout{};
  int longest = 0, batch = 0, width = 0;
  double fill = 0;
  require_readable(call,
                   cudnnGetRNNDataDescriptor(descriptor, &type, &layout, &longest, &batch, &width, 0, nullptr, &fill));
  std::vector<int> lengths(batch);
  require_readable(call, cudnnGetRNNDataDescriptor(descriptor, &type, &layout, &longest, &batch, &width, batch,
                                                   lengths.data(), &fill));
  call.require(batch > 0, "every descriptor must be valid and set");
  call.require(type == cudnn_type_of(layer), "all descriptors must have one type");
  call.require(layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, "an unpacked layout needs PADDED_IO_ENABLED");
  call.require(width == needed_width, "x must be as wide as the input, and y as directions * hidden");
  return lengths;
}

// The start of the reserve space: how far this batch has come, and what must not change until it is done.
struct Progress {
  enum class Stage : uint64_t { forward_done = 0x5EED0001, data_done };

  Stage stage;
  size_t lengths, x, y, weights, kept;
};

size_t digest(Range range) {
  return std::hash<std::string_view>()({static_cast<const char*>(range.data), range.bytes});
}

// One call's layer and batch.
struct Batch {
  const char* name;
  RecurrentLayer layer;
  std::vector<int> lengths;
  Packing packing{lengths};

  Range host_lengths() const { return {lengths.data(), lengths.size() * sizeof(int)}; }
  Range values(const void* data, size_t count) const { return {data, count * bytes_of(layer.type)}; }
  Range x(const void* data) const { return values(data, packing.rows() * layer.inputs); }
  Range y(const void* data) const { return values(data, packing.rows() * layer.directions * layer.hidden); }
  Range state(const void* data) const { return values(data, lengths.size() * layer.directions * layer.hidden); }
  Range weights(const void* data) const { return values(data, layer.weight_count()); }
  size_t kept_count() const { return layer.directions * packing.rows() * layer.kept_width(); }
  static float* kept(void* reserve) { return reinterpret_cast<float*>(static_cast<Progress*>(reserve) + 1); }
  size_t kept_digest(void* reserve) const { return digest({kept(reserve), kept_count() * sizeof(float)}); }

  size_t work_bytes() const { return kLeastWorkBytes + arbitrary_bytes({packing.rows(), packing.steps()}); }
  size_t reserve_bytes() const {
    return sizeof(Progress) + kept_count() * sizeof(float) + arbitrary_bytes({packing.rows(), packing.steps()});
  }

  void require(bool holds, std::string_view rule) const { LibraryCall::require(name, holds, rule); }

  void require_device_lengths(const int32_t* on_device) const {
    require(on_device == nullptr || std::equal(lengths.begin(), lengths.end(), on_device),
            "devSeqLengths must hold the descriptor's lengths when the work runs");
  }

  Progress& require_progress(void* reserve, Progress::Stage stage, const void* y_data) const {
    Progress& progress = *static_cast<Progress*>(reserve);
    require(progress.stage == stage,
            "the order must be a training Forward, BackwardData once, then BackwardWeights, on one reserve space");
    require(progress.lengths == digest(host_lengths()), "the lengths must be those of the forward pass");
    require(progress.kept == kept_digest(reserve), "the reserve space must not change between the calls");
    require(progress.y == digest(y(y_data)), "y must be as the forward pass left it");
    return progress;
  }
};

struct Spaces {
  Range weights, work, reserve;
};

// Checks what all three passes are given.
Batch read_batch(LibraryCall& call, cudnnRNNDescriptor_t rnn, cudnnRNNDataDescriptor_t x, cudnnRNNDataDescriptor_t y,
                 const int32_t* device_lengths, cudnnForwardMode_t mode, const Spaces& spaces) {
  const RecurrentLayer layer = read_layer(call, rnn);
  Batch batch{call.name(), layer, read_lengths(call, layer, x, layer.inputs)};
  call.require(batch.lengths == read_lengths(call, layer, y, layer.directions * layer.hidden),
               "x and y must have the same lengths");
  if (device_lengths != nullptr) call.reads("devSeqLengths", {device_lengths, batch.host_lengths().bytes});
  call.require(spaces.weights.bytes >= batch.weights(nullptr).bytes,
               "the weight space must have the size that was asked for");
  call.require(spaces.work.bytes >= batch.work_bytes(), "the work space must have the size asked for this batch");
  call.scratches("the work space", spaces.work);
  if (mode == CUDNN_FWD_MODE_TRAINING) {
    call.require(spaces.reserve.bytes >= batch.reserve_bytes(),
                 "the reserve space must have the size asked for this batch");
    call.writes("the reserve space", spaces.reserve, kSpaceAlignment);
  }
  return batch;
}

void check_states(const LibraryCall& call, const Batch& batch, cudnnTensorDescriptor_t descriptor,
                  std::initializer_list<const void*> initial) {
  const TensorShape shape = read_tensor(call, descriptor, cudnn_type_of(batch.layer));
  const int count = static_cast<int>(batch.lengths.size()), hidden = batch.layer.hidden;
  call.require(shape.rank == 3 && shape.size == decltype(shape.size){batch.layer.directions, count, hidden} &&
                   shape.stride == decltype(shape.stride){count * hidden, hidden, 1},
               "h and c must be described as packed [layers * directions, batch, hidden]");
  for (const void* state : initial) {
    if (state != nullptr) not_imitated("an RNN's initial state in training");
  }
}

// One of a call's arrays as floats. It is null if that was left out.
class Widened {
 public:
  Widened(const Batch& batch, Range range)
      : type_(batch.layer.type), data_(range.data), values_(data_ != nullptr ? range.bytes / bytes_of(type_) : 0) {
    for (int64_t i = 0; i < std::ssize(values_); ++i) values_[i] = load_value(data_, type_, i);
  }

  operator float*() { return data_ != nullptr ? values_.data() : nullptr; }
  void store() const {
    for (int64_t i = 0; i < std::ssize(values_); ++i) store_value(const_cast<void*>(data_), type_, i, values_[i]);
  }

 private:
  cudaDataType type_;
  const void* data_;
  std::vector<float> values_;
};

}  // namespace

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, size_t* bytes) {
  const LibraryCall call(__func__, handle);
  const RecurrentLayer layer = read_layer(call, rnn);
  *bytes = layer.weight_count() * bytes_of(layer.type);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, int32_t pseudo_layer,
                                      size_t bytes, const void* weights, int32_t id,
                                      cudnnTensorDescriptor_t matrix_descriptor, void** matrix,
                                      cudnnTensorDescriptor_t bias_descriptor, void** bias) {
  LibraryCall call(__func__, handle);
  const RecurrentLayer layer = read_layer(call, rnn);
  call.require(pseudo_layer >= 0 && pseudo_layer < layer.directions && id >= 0 && id < 2 * layer.gates(),
               "pseudoLayer and linLayerID must be in range");
  call.require(bytes >= layer.weight_count() * bytes_of(layer.type),
               "the weight space must have the size that was asked for");
  call.reads("the weight space", {weights, bytes}, kSpaceAlignment);
  const auto describe = [&](cudnnTensorDescriptor_t descriptor, void** address, int64_t offset, int columns) {
    const int size[] = {1, layer.hidden, columns}, stride[] = {layer.hidden * columns, columns, 1};
    if (descriptor != nullptr)
      require_readable(call, cudnnSetTensorNdDescriptor(descriptor, cudnn_type_of(layer), 3, size, stride));
    if (address != nullptr) *address = static_cast<char*>(const_cast<void*>(weights)) + offset * bytes_of(layer.type);
  };
  const LinearPlace& place = layer.place(pseudo_layer, id);
  describe(matrix_descriptor, matrix, place.matrix, static_cast<int>(place.columns));
  describe(bias_descriptor, bias, place.bias, 1);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnForwardMode_t mode,
                                        cudnnRNNDataDescriptor_t x, size_t* work_bytes, size_t* reserve_bytes) {
  const LibraryCall call(__func__, handle);
  const RecurrentLayer layer = read_layer(call, rnn);
  const Batch batch{call.name(), layer, read_lengths(call, layer, x, layer.inputs)};
  *work_bytes = batch.work_bytes();
  if (reserve_bytes != nullptr) *reserve_bytes = mode == CUDNN_FWD_MODE_TRAINING ? batch.reserve_bytes() : 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnForwardMode_t mode,
                              const int32_t* lengths, cudnnRNNDataDescriptor_t x_descriptor, const void* x,
                              cudnnRNNDataDescriptor_t y_descriptor, void* y, cudnnTensorDescriptor_t h_descriptor,
                              const void* hx, void* hy, cudnnTensorDescriptor_t c_descriptor, const void* cx, void* cy,
                              size_t weight_bytes, const void* weights, size_t work_bytes, void* work,
                              size_t reserve_bytes, void* reserve) {
  LibraryCall call(__func__, handle);
  const Batch batch = read_batch(call, rnn, x_descriptor, y_descriptor, lengths, mode,
                                 {{weights, weight_bytes}, {work, work_bytes}, {reserve, reserve_bytes}});
  if (settings().defect == Defect::refuses_narrow_rnn && batch.layer.type != CUDA_R_32F)
    return CUDNN_STATUS_NOT_SUPPORTED;
  const bool training = mode == CUDNN_FWD_MODE_TRAINING;
  check_states(call, batch, h_descriptor, {training ? hx : nullptr});
  if (batch.layer.cell == Cell::lstm) check_states(call, batch, c_descriptor, {training ? cx : nullptr});
  if (hx != nullptr) call.reads("hx", batch.state(hx));
  if (cx != nullptr) call.reads("cx", batch.state(cx));
  call.reads("the weight space", {weights, weight_bytes}, kSpaceAlignment);
  call.reads("x", batch.x(x));
  call.writes("y", batch.y(y));
  if (hy != nullptr) call.writes("hy", batch.state(hy));
  if (cy != nullptr) call.writes("cy", batch.state(cy));
  call.enqueue([=] {
    batch.require_device_lengths(lengths);
    Widened w(batch, batch.weights(weights)), input(batch, batch.x(x)), output(batch, batch.y(y));
    Widened first_h(batch, batch.state(hx)), first_c(batch, batch.state(cx));
    Widened last_h(batch, batch.state(hy)), last_c(batch, batch.state(cy));
    batch.require(batch.layer.gaps_are_zero(w), "the weight space must be zeroed before it is filled");
    std::vector<float> own(training ? 0 : batch.kept_count());
    recur_forward(batch.layer, batch.packing, w, input, output, {first_h, first_c}, {last_h, last_c},
                  training ? Batch::kept(reserve) : own.data());
    for (const Widened* result : {&output, &last_h, &last_c}) result->store();
    if (!training) return;
    *static_cast<Progress*>(reserve) = {
        Progress::Stage::forward_done,  digest(batch.host_lengths()), digest(batch.x(x)), digest(batch.y(y)),
        digest(batch.weights(weights)), batch.kept_digest(reserve)};
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNBackwardData_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, const int32_t* lengths,
                                      cudnnRNNDataDescriptor_t y_descriptor, const void* y, const void* dy,
                                      cudnnRNNDataDescriptor_t x_descriptor, void* dx,
                                      cudnnTensorDescriptor_t h_descriptor, const void* hx, const void* dhy, void* dhx,
                                      cudnnTensorDescriptor_t c_descriptor, const void* cx, const void* dcy, void* dcx,
                                      size_t weight_bytes, const void* weights, size_t work_bytes, void* work,
                                      size_t reserve_bytes, void* reserve) {
  LibraryCall call(__func__, handle);
  const Batch batch = read_batch(call, rnn, x_descriptor, y_descriptor, lengths, CUDNN_FWD_MODE_TRAINING,
                                 {{weights, weight_bytes}, {work, work_bytes}, {reserve, reserve_bytes}});
  check_states(call, batch, h_descriptor, {hx, dhx});
  if (batch.layer.cell == Cell::lstm) check_states(call, batch, c_descriptor, {cx, dcx});
  call.reads("the weight space", {weights, weight_bytes}, kSpaceAlignment);
  call.reads("y", batch.y(y));
  call.reads("dy", batch.y(dy));
  if (dhy != nullptr) call.reads("dhy", batch.state(dhy));
  if (dcy != nullptr) call.reads("dcy", batch.state(dcy));
  call.writes("dx", batch.x(dx));
  call.enqueue([=] {
    batch.require_device_lengths(lengths);
    Progress& progress = batch.require_progress(reserve, Progress::Stage::forward_done, y);
    batch.require(progress.weights == digest(batch.weights(weights)), "the weights must be those of the forward pass");
    Widened w(batch, batch.weights(weights)), output(batch, batch.y(y)), doutput(batch, batch.y(dy));
    Widened dh(batch, batch.state(dhy)), dc(batch, batch.state(dcy)), dinput(batch, batch.x(dx));
    recur_backward_data(batch.layer, batch.packing, w, output, doutput, {dh, dc}, dinput, Batch::kept(reserve));
    dinput.store();
    progress.stage = Progress::Stage::data_done;
    progress.kept = batch.kept_digest(reserve);
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnWgradMode_t mode,
                                         const int32_t* lengths, cudnnRNNDataDescriptor_t x_descriptor, const void* x,
                                         cudnnTensorDescriptor_t h_descriptor, const void* hx,
                                         cudnnRNNDataDescriptor_t y_descriptor, const void* y, size_t weight_bytes,
                                         void* dweights, size_t work_bytes, void* work, size_t reserve_bytes,
                                         void* reserve) {
  LibraryCall call(__func__, handle);
  if (mode != CUDNN_WGRAD_MODE_ADD) return CUDNN_STATUS_NOT_SUPPORTED;
  const Batch batch = read_batch(call, rnn, x_descriptor, y_descriptor, lengths, CUDNN_FWD_MODE_TRAINING,
                                 {{dweights, weight_bytes}, {work, work_bytes}, {reserve, reserve_bytes}});
  check_states(call, batch, h_descriptor, {hx});
  call.reads("x", batch.x(x));
  call.reads("y", batch.y(y));
  call.writes("the gradient's weight space", {dweights, weight_bytes}, kSpaceAlignment);
  call.enqueue([=] {
    batch.require_device_lengths(lengths);
    const Progress& progress = batch.require_progress(reserve, Progress::Stage::data_done, y);
    batch.require(progress.x == digest(batch.x(x)), "x must be that of the forward pass");
    Widened input(batch, batch.x(x)), output(batch, batch.y(y)), dw(batch, batch.weights(dweights));
    recur_backward_weights(batch.layer, batch.packing, input, output, Batch::kept(reserve), dw);
    dw.store();
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace ds::sim
