#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace ds {

class OptionList;

// An object in one of a Hugging Face folder's JSON files. Errors name the file and the key. A key whose value is null
// counts as absent.
class JsonSettings {
 public:
  // With no keys, as for a file that is not there.
  JsonSettings();
  JsonSettings(nlohmann::json object, std::string place);
  static JsonSettings read(const std::filesystem::path& path);

  // The file, and the keys that lead here.
  const std::string& place() const { return place_; }
  std::vector<std::string> keys() const;
  bool has(const std::string& key) const { return find(key) != nullptr; }
  bool is_null(const std::string& key) const;
  bool has_section(const std::string& key) const;
  // The object under a key. It has no keys if there is none.
  JsonSettings section(const std::string& key) const;

  // A value as an option takes it: true, 0.1, gelu, or 5,2,2 for a list of numbers.
  std::optional<std::string> text(const std::string& key) const;
  std::optional<int64_t> integer(const std::string& key) const;
  std::optional<double> number(const std::string& key) const;
  std::optional<bool> flag(const std::string& key) const;

  // Throws if the key has any other text() than `supported`. An empty one means that the key must be absent.
  void require(const std::string& key, const std::string& supported) const;

 private:
  const nlohmann::json* find(const std::string& key) const;
  [[noreturn]] void fail_as_not(const std::string& key, const char* kind) const;

  std::shared_ptr<const nlohmann::json> object_;
  std::string place_;
};

// The key of config.json that an option stands for: hidden_size for hidden-size.
std::string config_key(std::string option);
// Sets each option whose key `config` has.
void apply_config(const JsonSettings& config, OptionList& list);

}  // namespace ds
