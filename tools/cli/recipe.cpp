#include "tools/cli/recipe.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>

#include "common/spelling.h"
#include "common/text_file.h"

namespace ds::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestRecipe = size_t{1} << 20;
// YAML's aliases can make a small file stand for a vast or an endless tree.
constexpr size_t kMostKeys = 1000;
constexpr int kDeepestSection = 4;
constexpr std::string_view kSimulateSection = "simulate";

std::string locate_recipe(const std::string& name) {
  std::error_code unreachable;
  if (name.empty() || name.find('/') != std::string::npos ||
      (fs::exists(name, unreachable) && !fs::is_directory(name, unreachable)))
    return name;
  const fs::path folder = fs::read_symlink("/proc/self/exe", unreachable).parent_path() / DS_RECIPES_FROM_PROGRAMS;
  std::vector<std::string> known;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.lexically_normal(), unreachable)) {
    if (entry.path().stem() == name || entry.path().filename() == name) return entry.path().string();
    known.push_back(entry.path().stem().string());
  }
  if (known.empty() || fs::path(name).has_extension()) return name;
  std::sort(known.begin(), known.end());
  fail<UsageError>("--config: there is no file \"{}\", and the recipes are {}{}", name, fmt::join(known, ", "),
                   did_you_mean(name, known));
}

std::vector<YAML::Node> load_documents(const std::string& path) {
  try {
    const std::string text = read_text_file(path);
    if (text.size() > kLargestRecipe) fail("{} is over the limit of 1 MiB", path);
    return YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    fail<UsageError>("{} line {}: not valid YAML: {}", path, error.mark.line + 1, error.msg);
  } catch (const Error& error) {
    fail<UsageError>("--config: {}", error.what());
  }
}

class RecipeReader {
 public:
  explicit RecipeReader(std::string path) : path_(std::move(path)) {}

  std::vector<Argument> read() {
    for (const YAML::Node& document : load_documents(path_)) {
      if (!document.IsNull() && !document.IsMap())
        fail<UsageError>("{} line {}: a recipe is lines of `option-name: value`", path_, document.Mark().line + 1);
      add_section("", document, 0);
    }
    if (arguments_.empty()) fail<UsageError>("{} sets no option", path_);
    return std::move(arguments_);
  }

 private:
  void add_section(const std::string& prefix, const YAML::Node& section, int depth) {
    for (const auto& pair : section) {
      Argument argument{.spelling = prefix + pair.first.Scalar(), .file = path_, .line = pair.first.Mark().line + 1};
      if (++keys_ > kMostKeys || depth > kDeepestSection) {
        fail<UsageError>("{}a recipe may have {} keys, and sections {} deep", argument.where(), kMostKeys,
                         kDeepestSection);
      }
      if (!pair.second.IsMap()) {
        add(std::move(argument), pair.second);
      } else if (argument.name() == kSimulateSection) {
        add(argument, YAML::Node("true"));
        add_section(argument.name() + '-', pair.second, depth + 1);
      } else {
        add_section(argument.spelling + '.', pair.second, depth + 1);
      }
    }
  }

  void add(Argument argument, const YAML::Node& value) {
    const std::string name = argument.name();
    if (name == "config") fail<UsageError>("{}a recipe cannot include another", argument.where());
    if (std::any_of(arguments_.begin(), arguments_.end(), [&](const Argument& a) { return a.name() == name; }))
      fail<UsageError>("{}{} is set twice", argument.where(), name);
    if (value.IsScalar()) argument.values = {value.Scalar()};
    for (const auto& item : value) {
      if (!item.IsScalar()) fail<UsageError>("{}{} must be a value or a list of values", argument.where(), name);
      argument.values.push_back(item.Scalar());
    }
    arguments_.push_back(std::move(argument));
  }

  std::string path_;
  std::vector<Argument> arguments_;
  size_t keys_ = 0;
};

}  // namespace

std::vector<Argument> read_recipes(const CommandLine& command_line) {
  const std::vector<Argument> arguments = command_line.split(kRecipeFlags);
  std::vector<Argument> all;
  for (const Form& flag : kRecipeFlags) {
    for (const Argument& argument : arguments) {
      if (!flag.matches(argument.spelling)) continue;
      // Hydra's +configs=an4 is configs/an4.yaml.
      const std::string name = flag.spelling.starts_with('+')
                                   ? fmt::format("{}/{}.yaml", argument.name(), argument.text())
                                   : argument.text();
      const std::vector<Argument> of_file = RecipeReader(locate_recipe(name)).read();
      all.insert(all.end(), of_file.begin(), of_file.end());
    }
  }
  return all;
}

void describe_recipes(OptionList& list, std::string& field) {
  list.add("config", field,
           "A YAML file whose keys are option names, or a recipe's name; later ones and the command line override it");
}

}  // namespace ds::cli
