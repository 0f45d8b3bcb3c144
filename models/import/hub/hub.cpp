#include "models/import/hub/hub.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "common/file.h"
#include "common/strings.h"
#include "models/import/hub/blob.h"

namespace ds::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "hf:";
constexpr size_t kLargestIndex = size_t{16} << 20;

std::string variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

bool is_offline() {
  const std::string value = ascii_lower(variable("HF_HUB_OFFLINE", variable("TRANSFORMERS_OFFLINE")));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

fs::path hub_home() {
  const std::string caches = variable("XDG_CACHE_HOME", variable("HOME", ".") + "/.cache");
  return variable("HF_HOME", caches + "/huggingface");
}

std::string access_token() {
  const fs::path file = variable("HF_TOKEN_PATH", hub_home() / "token");
  std::error_code absent;
  const std::string token = variable("HF_TOKEN");
  return std::string(trim(token.empty() && fs::is_regular_file(file, absent) ? read_small_file(file, 4096) : token));
}

// These become parts of paths and of addresses, and some come from the server.
bool is_plain_name(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  return !name.empty() && name[0] != '.' && name.find_first_not_of(kLetters) == std::string_view::npos;
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

class Repository {
 public:
  Repository(std::string location, const DownloadProgress& progress)
      : location_(std::move(location)), progress_(progress) {
    const size_t at = std::min(location_.find('@'), location_.size());
    name_ = location_.substr(kScheme.size(), at - kScheme.size());
    revision_ = at < location_.size() ? location_.substr(at + 1) : "main";
    const std::vector<std::string_view> parts = split(name_, '/');
    if (parts.size() != 2 || !is_plain_name(parts[0]) || !is_plain_name(parts[1]) || !is_plain_name(revision_))
      fail<UsageError>("\"{}\" is not of the form hf:OWNER/NAME or hf:OWNER/NAME@REVISION", location_);
    const fs::path cache = variable("HF_HUB_CACHE", variable("HUGGINGFACE_HUB_CACHE", hub_home() / "hub"));
    folder_ = cache / fmt::format("models--{}--{}", parts[0], parts[1]);
  }

  fs::path download() {
    commit_ = is_hex(revision_, 40) ? revision_ : current_commit();
    require("config.json");
    for (const char* file : {"preprocessor_config.json", "processor_config.json", "tokenizer_config.json", "vocab.json",
                             "special_tokens_map.json", "added_tokens.json", "tokenizer.json"})
      obtain(file);
    if (!obtain_weights("model.safetensors") && !obtain_weights("pytorch_model.bin"))
      fail("{} has neither model.safetensors nor pytorch_model.bin", location_);
    // Last, so that the revision never names a folder that is still filling.
    if (revision_ != commit_ && cached_commit() != commit_) {
      fs::create_directories(folder_ / "refs");
      AtomicFile reference(folder_ / "refs" / revision_);
      reference.write(commit_);
      reference.commit();
    }
    return snapshot();
  }

  // Empty if it is not there.
  fs::path cached() {
    commit_ = cached_commit();
    for (const char* file :
         {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"}) {
      if (!commit_.empty() && fs::exists(snapshot() / file)) return snapshot();
    }
    return {};
  }

  const fs::path& folder() const { return folder_; }

 private:
  fs::path snapshot() const { return folder_ / "snapshots" / commit_; }

  std::string cached_commit() const {
    const fs::path reference = folder_ / "refs" / revision_;
    const std::string commit = fs::exists(reference) ? std::string(trim(read_small_file(reference, 100))) : revision_;
    return is_hex(commit, 40) ? commit : "";
  }

  HttpRequest request_for(const std::string& revision, const std::string& file) const {
    std::string endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
    if (endpoint.ends_with('/')) endpoint.pop_back();
    return {.url = fmt::format("{}/{}/resolve/{}/{}", endpoint, name_, revision, file),
            .token = access_token(),
            .timeout_seconds = static_cast<int>(
                std::clamp(std::strtol(variable("HF_HUB_DOWNLOAD_TIMEOUT", "20").c_str(), nullptr, 10), 1L, 3600L))};
  }

  // A large file is announced by a redirect, whose target need not answer a HEAD.
  bool announces_file(const HttpReply& reply, const std::string& url) const {
    if (reply.status == 200 || !reply.header("x-linked-etag").empty()) return true;
    if (reply.status == 404) return false;
    if (reply.status == 401 || reply.status == 403) {
      fail("{} does not exist, or needs a token with access to it in HF_TOKEN (status {} from {})", location_,
           reply.status, url);
    }
    fail<NetworkError>("{}: status {}", url, reply.status);
  }

  std::string current_commit() const {
    const HttpRequest request = request_for(revision_, "config.json");
    const HttpReply reply = http_head(request);
    if (!announces_file(reply, request.url))
      fail("{} does not exist, or has no config.json (status 404 from {})", location_, request.url);
    std::string commit = reply.header("x-repo-commit");
    if (!is_hex(commit, 40)) fail<NetworkError>("{} did not answer as a model hub does", request.url);
    return commit;
  }

  Blob blob_of(const HttpRequest& request, const HttpReply& reply) const {
    const auto linked_or = [&](const char* linked, const char* plain) {
      return reply.header(reply.header(linked).empty() ? plain : linked);
    };
    std::string hash = linked_or("x-linked-etag", "etag");
    std::erase_if(hash, [](char c) { return c == '"' || c == 'W' || c == '/'; });
    if (!is_hex(hash, 40) && !is_hex(hash, 64)) fail("{} comes with no checksum", request.url);
    return {request, hash, std::strtoull(linked_or("x-linked-size", "content-length").c_str(), nullptr, 10)};
  }

  // False if the model has no such file.
  bool obtain(const std::string& file) {
    const fs::path link = snapshot() / file, absence = folder_ / ".no_exist" / commit_ / file;
    if (fs::exists(link)) return true;
    if (fs::exists(absence)) return false;
    const HttpRequest request = request_for(commit_, file);
    const HttpReply reply = http_head(request);
    if (!announces_file(reply, request.url)) {
      std::error_code read_only;
      if (fs::create_directories(absence.parent_path(), read_only); !read_only) File::append(absence);
      return false;
    }
    const Blob blob = blob_of(request, reply);
    download_blob(blob, folder_ / "blobs" / blob.hash, [&](uint64_t done) {
      if (progress_) progress_(file, done, blob.size);
    });
    fs::create_directories(snapshot());
    std::error_code error;
    fs::create_symlink(fs::path("../../blobs") / blob.hash, link, error);
    if (!fs::exists(link)) fs::copy_file(folder_ / "blobs" / blob.hash, link);  // a file system with no links
    return true;
  }

  void require(const std::string& file) {
    if (!obtain(file)) fail("{} has no {}", location_, file);
  }

  bool obtain_weights(const std::string& file) {
    if (obtain(file)) return true;
    const std::string index = file + ".index.json";
    if (!obtain(index)) return false;
    const auto json = nlohmann::json::parse(read_small_file(snapshot() / index, kLargestIndex), nullptr, false);
    if (!json.contains("weight_map")) fail("{}: {} has no weight_map", location_, index);
    for (const auto& shard : json["weight_map"]) {
      if (!shard.is_string() || !is_plain_name(shard.get<std::string>()))
        fail("{}: {} names a file outside the model's folder", location_, index);
      require(shard.get<std::string>());
    }
    return true;
  }

  std::string location_, name_, revision_, commit_;
  fs::path folder_;
  const DownloadProgress& progress_;
};

}  // namespace

bool is_hub_name(const std::string& location) { return location.starts_with(kScheme); }

std::string fetch(const std::string& location, const Warn& warn, const DownloadProgress& progress) try {
  if (std::error_code absent; !is_hub_name(location) || fs::exists(location, absent)) return location;
  Repository repository(location, progress);
  if (is_offline()) {
    const fs::path cached = repository.cached();
    if (cached.empty())
      fail("{} is not in {}, and HF_HUB_OFFLINE forbids downloading it", location, repository.folder().string());
    return cached.string();
  }
  try {
    return repository.download().string();
  } catch (const NetworkError& error) {
    const fs::path cached = repository.cached();
    if (cached.empty()) fail("cannot download {}: {}", location, error.what());
    if (warn)
      warn(fmt::format("using the cached copy of {}, as the hub cannot be reached: {}", location, error.what()));
    return cached.string();
  }
} catch (const fs::filesystem_error& error) {
  fail("cannot keep {} in the cache at {}: {}. HF_HOME chooses another place.", location, error.path1().string(),
       error.code().message());
}

}  // namespace ds::hub
