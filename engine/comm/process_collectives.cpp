#include "engine/comm/process_collectives.h"

#include <cstring>

#include "engine/comm/communicator.h"
#include "engine/comm/sum.h"

namespace ds::comm {
namespace {

// Consecutive regions of one new buffer.
std::vector<Region> make_regions(const std::vector<size_t>& sizes) {
  const auto buffer = std::make_shared<std::vector<char>>();
  std::vector<Region> regions;
  size_t total = 0;
  for (const size_t size : sizes) {
    regions.push_back({buffer, total, size});
    total += size;
  }
  buffer->resize(total);
  return regions;
}

char* start_of(const Region& region) { return region.buffer->data() + region.offset; }

// One region for each process, of nearly equal numbers of whole elements.
std::vector<Region> slice_evenly(const SharedBytes& buffer, size_t element_bytes, int64_t count, int processes) {
  std::vector<Region> slices(processes);
  for (int process = 0; process < processes; ++process) {
    const Slice slice = slice_of(count, process, processes);
    slices[process] = {buffer, slice.first * element_bytes, slice.count * element_bytes};
  }
  return slices;
}

}  // namespace

void ProcessCollectives::note(const Call& call) {
  history_ = history_ / static_cast<uint64_t>(call.kind) / static_cast<uint64_t>(call.type) / call.count;
}

// Each process sums one slice and then shares it, so it sends less than twice the tensor, however many there are.
void ProcessCollectives::all_reduce(const SharedBytes& values, DType type, int64_t count) {
  const std::vector<Region> slices = slice_evenly(values, size_of(type), count, team_.roster().processes());
  sum_slices(slices, type);
  share(slices);
}

void ProcessCollectives::reduce_scatter(const SharedBytes& values, DType type, int64_t count) {
  sum_slices(parts_of_processes(values, type, count), type);
}

void ProcessCollectives::all_gather_parts(const SharedBytes& values, DType type, int64_t count) {
  share(parts_of_processes(values, type, count));
}

std::vector<Region> ProcessCollectives::parts_of_processes(const SharedBytes& values, DType type, int64_t count) const {
  const Roster& roster = team_.roster();
  std::vector<Region> parts(roster.processes());
  for (int process = 0; process < roster.processes(); ++process) {
    const int64_t first = part_of_rank(count, roster.first_rank(process), roster.ranks()).first;
    const int64_t end = part_of_rank(count, roster.first_rank(process + 1) - 1, roster.ranks()).end();
    parts[process] = {values, first * size_of(type), (end - first) * size_of(type)};
  }
  return parts;
}

void ProcessCollectives::sum_slices(const std::vector<Region>& slices, DType type) {
  const int processes = team_.roster().processes(), own = team_.roster().own_process();
  const size_t bytes = slices[own].bytes;
  if (received_->size() < bytes * processes) received_->resize(bytes * processes);

  std::vector<char*> terms(processes, start_of(slices[own]));
  for (int step = 1; step < processes; ++step) {
    const int other = (own + step) % processes;
    const Region term{received_, other * bytes, bytes};
    terms[other] = start_of(term);
    link_.start_receive(other, history_, term);
    link_.start_send(other, history_, slices[other]);
  }
  finish_transfers();
  sum_in_order(type, {0, bytes / size_of(type)}, terms, {&terms[own], 1});
}

// In slices too, so that the first process need not send everything to everyone.
void ProcessCollectives::broadcast(const SharedBytes& values, size_t bytes) {
  const int processes = team_.roster().processes(), own = team_.roster().own_process();
  std::vector<Region> slices = slice_evenly(values, 1, static_cast<int64_t>(bytes), processes);
  if (own == 0) {
    for (int other = 1; other < processes; ++other) link_.start_send(other, history_, slices[other]);
  } else {
    link_.start_receive(0, history_, slices[own]);
  }
  finish_transfers();
  share(slices);
}

std::vector<std::string> ProcessCollectives::all_gather(const std::vector<std::string>& own_parts) {
  const Roster& roster = team_.roster();
  const int own = roster.own_process();
  std::vector<size_t> sizes(roster.processes());
  for (int process = 0; process < roster.processes(); ++process) {
    sizes[process] = roster.ranks_of(process) * sizeof(size_t);
  }
  const std::vector<Region> headers = make_regions(sizes);
  std::vector<size_t> lengths(roster.ranks());
  for (int seat = 0; seat < team_.seats(); ++seat) lengths[team_.rank_at(seat)] = own_parts[seat].size();
  std::memcpy(start_of(headers[0]), lengths.data(), lengths.size() * sizeof(size_t));
  share(headers);
  std::memcpy(lengths.data(), start_of(headers[0]), lengths.size() * sizeof(size_t));

  for (int process = 0; process < roster.processes(); ++process) {
    sizes[process] = 0;
    for (int rank = roster.first_rank(process); rank < roster.first_rank(process + 1); ++rank) {
      sizes[process] += lengths[rank];
    }
  }
  const std::vector<Region> bodies = make_regions(sizes);
  char* next = start_of(bodies[own]);
  for (const std::string& part : own_parts) next = std::copy(part.begin(), part.end(), next);
  share(bodies);

  std::vector<std::string> parts;
  next = start_of(bodies[0]);
  for (const size_t length : lengths) {
    parts.emplace_back(next, next + length);
    next += length;
  }
  return parts;
}

void ProcessCollectives::share(const std::vector<Region>& regions) {
  const int processes = team_.roster().processes(), own = team_.roster().own_process();
  for (int step = 1; step < processes; ++step) {
    const int other = (own + step) % processes;
    link_.start_receive(other, history_, regions[other]);
    link_.start_send(other, history_, regions[own]);
  }
  finish_transfers();
}

void ProcessCollectives::finish_transfers() {
  team_.poll(/*seat=*/0, [&](double seconds) {
    const std::optional<int> awaited = link_.awaited_process();
    if (awaited && seconds > team_.last_resort()) {
      fail("a transfer with {} has not finished in {} s. Check the network between them.",
           team_.roster().process_name(*awaited), team_.timeout());
    }
    return !awaited;
  });
}

}  // namespace ds::comm
