#include "tests/models/import/pickling.h"

#include <zip.h>

namespace ds::test::py {
namespace {

std::string whole(const std::string& object) { return "\x80\x02" + object + '.'; }

std::string integers(const Shape& values) {
  std::vector<std::string> items;
  for (const int64_t value : values) items.push_back(integer(value));
  return tuple(items);
}

}  // namespace

std::string repeated(const std::string& part, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += part;
  return all;
}

std::string text(const std::string& value) {
  return 'X' + bytes_of<uint32_t>({static_cast<uint32_t>(value.size())}) + value;
}

std::string integer(int64_t value) { return "\x8a\x08" + bytes_of<int64_t>({value}); }

std::string tuple(const std::vector<std::string>& items) {
  std::string all = "(";
  for (const std::string& item : items) all += item;
  return all + 't';
}

std::string dict(const Entries& entries) {
  std::string all = "}(";
  for (const auto& [key, value] : entries) all += text(key) + value;
  return all + 'u';
}

std::string call(const std::string& name, const std::vector<std::string>& arguments) {
  return 'c' + name + '\n' + tuple(arguments) + 'R';
}

std::string tensor(const Storage& storage, int64_t offset, const Shape& shape, const Shape& strides) {
  const std::string id = tuple({text("storage"), "ctorch\n" + storage.type + '\n', text(storage.key), text("cuda:0"),
                                integer(storage.elements)});
  return call("torch._utils\n_rebuild_tensor_v2",
              {id + 'Q', integer(offset), integers(shape), integers(strides), "\x89", "N"});
}

std::string legacy_file(const std::string& object, const Storages& storages) {
  std::vector<std::string> keys;
  std::string data;
  for (const auto& [key, bytes] : storages) {
    keys.push_back(text(key));
    data += bytes_of<uint64_t>({bytes.size() / sizeof(float)}) + bytes;
  }
  return whole("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") + whole(integer(1001)) +
         whole(dict({{"little_endian", "\x88"}})) + whole(object) + whole(tuple(keys)) + data;
}

std::string zip_archive(const Entries& files, bool compressed) {
  const TempDir dir;
  zip_t* archive = zip_open((dir / "a.zip").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, bytes] : files) {
    const zip_int64_t index =
        zip_file_add(archive, name.c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
    zip_set_file_compression(archive, index, compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 1);
  }
  EXPECT_EQ(zip_close(archive), 0);
  return read_file(dir / "a.zip");
}

std::string zip_file(const std::string& object, const Storages& storages, bool compressed) {
  Entries files = {{"any/data.pkl", whole(object)}};
  for (const auto& [key, bytes] : storages) files.emplace_back("any/data/" + key, bytes);
  return zip_archive(files, compressed);
}

void StateDict::add(const std::string& name, const Shape& shape, const std::vector<float>& values) {
  Shape strides(shape.size(), 1);
  for (size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
  const std::string key = std::to_string(entries_.size());
  entries_.emplace_back(name, tensor({key, std::ssize(values)}, 0, shape, strides));
  storages_[key] = bytes_of(values);
}

}  // namespace ds::test::py
