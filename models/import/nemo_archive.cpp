#include "models/import/nemo_archive.h"

#include <yaml-cpp/yaml.h>

#include <map>
#include <nlohmann/json.hpp>

#include "common/tar_reader.h"
#include "engine/io/file_kind.h"
#include "models/import/pytorch/torch_file.h"

namespace ds {
namespace {

constexpr const char *kNemoConfig = "model_config.yaml", *kNemoWeights = "model_weights.ckpt";
constexpr uint64_t kSmallMembersMiB = 64;

// Aliases can make a small file stand for an endless tree.
nlohmann::json json_of_yaml(const YAML::Node& node, int depth, int64_t& nodes_left) {
  constexpr int kDeepest = 32;
  if (depth > kDeepest || --nodes_left < 0) fail("its {} is too large or too deeply nested", kNemoConfig);
  if (node.IsScalar()) {
    const std::string& text = node.Scalar();
    if (bool flag = false; YAML::convert<bool>::decode(node, flag) && text.size() > 3) return flag;
    const auto number = nlohmann::json::parse(text.substr(0, 64), nullptr, /*allow_exceptions=*/false);
    return number.is_number() ? number : nlohmann::json(text);
  }
  nlohmann::json value = node.IsMap() ? nlohmann::json::object() : nlohmann::json();
  for (const auto& item : node) {
    if (node.IsMap()) {
      value[item.first.Scalar()] = json_of_yaml(item.second, depth + 1, nodes_left);
    } else {
      value.push_back(json_of_yaml(item, depth + 1, nodes_left));
    }
  }
  return value;
}

nlohmann::json parse_nemo_config(const std::string& text) try {
  int64_t nodes_left = 1'000'000;
  return json_of_yaml(YAML::Load(text), 0, nodes_left);
} catch (const YAML::Exception& error) {
  fail("its {} is not YAML: {:.200}", kNemoConfig, error.what());
}

struct NemoMembers {
  std::map<std::string, std::string> small;
  std::optional<ZipBytes> weights;
};

NemoMembers read_nemo_members(const std::filesystem::path& path, uint64_t file_size) {
  constexpr uint64_t kLargestUnpackingRatio = 4;
  NemoMembers members;
  uint64_t small_left = kSmallMembersMiB << 20, all_left = kLargestUnpackingRatio * file_size + small_left;
  TarReader tar(path);
  while (const std::optional<TarReader::Member> member = tar.next()) {
    constexpr uint64_t kHeaderBytes = 512;
    if (member->size >= all_left || (all_left -= member->size) < kHeaderBytes)
      fail("it unpacks to over {} times its size, which is the limit", kLargestUnpackingRatio);
    all_left -= kHeaderBytes;
    const std::string name = std::filesystem::path(member->name).lexically_normal();
    if (name == kNemoWeights) {
      members.weights = member->offset ? ZipBytes{.path = path, .offset = *member->offset, .size = member->size}
                                       : ZipBytes{.unpacked = tar.read(*member)};
    } else if (name == kNemoConfig || name.ends_with(".model")) {
      if (member->size > small_left) fail("its configuration and tokenizer pass the limit of {} MiB", kSmallMembersMiB);
      small_left -= member->size;
      members.small[name] = tar.read(*member);
    }
  }
  return members;
}

// The configuration cites it as nemo:NAME, or in old releases by the path that it was trained with.
std::string take_tokenizer(const JsonSettings& config, NemoMembers& members) {
  const JsonSettings tokenizer = config.section("tokenizer");
  if (tokenizer.text("type") != "bpe")
    fail("its tokenizer's type is {:.40}, and only bpe, which is SentencePiece, is supported",
         tokenizer.text("type").value_or("not given"));
  const std::string cited = tokenizer.text("model_path").value_or("tokenizer.model");
  const auto found = members.small.find(cited.substr(cited.find_last_of(":/") + 1));
  if (found == members.small.end()) fail("it lacks its tokenizer, {:.100}", cited);
  return std::move(found->second);
}

}  // namespace

NemoArchive NemoArchive::read(const std::filesystem::path& path) {
  const File file = File::open(path);
  try {
    if (!may_be_tar(file)) fail("{}", describe_file(file));
    NemoMembers members = read_nemo_members(path, file.size());
    if (!members.small.contains(kNemoConfig)) fail("it has no {}", kNemoConfig);
    if (!members.weights) fail("it has no {}", kNemoWeights);
    NemoArchive archive{.config = {parse_nemo_config(members.small[kNemoConfig]),
                                   fmt::format("{}, in {}", path.string(), kNemoConfig)}};
    archive.tokenizer = take_tokenizer(archive.config, members);
    const TorchFile weights(kNemoWeights, std::move(*members.weights));
    archive.tensors = weights.tensors(weights.root());
    return archive;
  } catch (const Error& error) {
    fail("{} is not a usable NeMo archive: {}", path.string(), error.what());
  }
}

void require_nemo_class(const JsonSettings& section, const std::string& name) {
  const std::string target = section.text("_target_").value_or("not given");
  if (!target.ends_with('.' + name))
    fail("{}: \"_target_\" is {:.100}, but only {} is supported", section.place(), target, name);
}

void copy_nemo_settings(const JsonSettings& section, const Settings& options, Settings& settings) {
  for (const auto& [key, option] : options) {
    if (const std::optional<std::string> text = section.text(key)) settings[option] = *text;
  }
}

}  // namespace ds
