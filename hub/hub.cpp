#include "hub/hub.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "common/file.h"
#include "common/strings.h"
#include "hub/blob.h"
#include "hub/environment.h"
#include "hub/known_models.h"

namespace ds::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "hf:";
constexpr size_t kLargestIndex = size_t{16} << 20;

// These become parts of paths, and some come from the server.
bool is_plain_name(std::string_view name) {
  const auto is_odd = [](unsigned char c) { return c < ' ' || c == '/' || c == '\\'; };
  return !name.empty() && name[0] != '.' && std::none_of(name.begin(), name.end(), is_odd);
}

bool is_plain_path(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  return !parts.empty() && std::all_of(parts.begin(), parts.end(), is_plain_name);
}

std::string url_path(std::string_view path) {
  std::string escaped;
  for (const std::string_view part : split(path, '/')) escaped += '/' + url_escaped(std::string(part));
  return escaped;
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

class Repository {
 public:
  Repository(std::string location, const Warn& warn, const DownloadProgress& progress)
      : location_(std::move(location)), warn_(warn), progress_(progress) {
    const size_t at = std::min(location_.find('@'), location_.size());
    name_ = location_.substr(kScheme.size(), at - kScheme.size());
    revision_ = at < location_.size() ? location_.substr(at + 1) : "main";
    const std::vector<std::string_view> parts = split(name_, '/');
    if (parts.size() != 2 || !is_plain_path(name_) || !is_plain_path(revision_))
      fail<UsageError>("\"{}\" is not of the form hf:OWNER/NAME or hf:OWNER/NAME@REVISION", location_);
    folder_ = cache_folder() / fmt::format("models--{}--{}", parts[0], parts[1]);
  }

  fs::path download() {
    commit_ = is_hex(revision_, 40) ? revision_ : current_commit();
    fs::path model = snapshot();
    if (obtain("config.json")) {
      download_model();
    } else if (obtain("adapter_config.json")) {
      download_adapter();
    } else if (obtain(nemo_file())) {
      model /= nemo_file();
    } else if (obtain("config.yaml")) {  // pyannote's
      require("pytorch_model.bin");
    } else {
      fail("{} has no config.json, and no {}", location_, nemo_file());
    }
    note_revision();
    return model;
  }

  // NVIDIA names it as it does the repository.
  std::string nemo_file() const { return name_.substr(name_.find('/') + 1) + ".nemo"; }

  void download_adapter() {
    if (!obtain("adapter_model.safetensors")) require("adapter_model.bin");
    obtain("generation_config.json");
  }

  void download_model() {
    for (const char* file : {"preprocessor_config.json", "processor_config.json", "tokenizer_config.json", "vocab.json",
                             "special_tokens_map.json", "added_tokens.json", "tokenizer.json"})
      obtain(file);
    if (read_small_file(snapshot() / "config.json", kLargestIndex).find("\"whisper\"") != std::string::npos) {
      for (const char* file : {"generation_config.json", "merges.txt"}) obtain(file);
    }
    if (!obtain_weights("model.safetensors") && !obtain_weights("pytorch_model.bin"))
      fail("{} has neither model.safetensors nor pytorch_model.bin", location_);
    if (obtain("language_model/attrs.json")) obtain_language_model();
  }

  // Last, so that the revision never names a folder that is still filling.
  void note_revision() {
    if (revision_ != commit_ && cached_commit() != commit_) {
      fs::create_directories(reference().parent_path());
      File part = File::create(own_partial_path(reference()));
      part.write(commit_);
      part.sync();
      fs::rename(part.path(), reference());
    }
  }

  fs::path one_file(const std::string& file) {
    commit_ = cached_commit();
    if (!commit_.empty() && fs::exists(snapshot() / file)) return snapshot() / file;
    if (is_offline())
      fail("{} of {} is not in {}, and HF_HUB_OFFLINE forbids downloading it", file, location_, folder_.string());
    const bool is_new = commit_.empty();
    if (is_new) commit_ = current_commit();
    require(file);
    if (is_new) note_revision();
    return snapshot() / file;
  }

  // Empty if it is not there.
  fs::path cached() const {
    const std::string commit = cached_commit();
    fs::path place = folder_ / "snapshots" / commit;
    for (const char* file : {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                             "pytorch_model.bin.index.json", "adapter_model.safetensors", "adapter_model.bin"}) {
      if (!commit.empty() && fs::exists(place / file)) return place;
    }
    return !commit.empty() && fs::exists(place / nemo_file()) ? place / nemo_file() : fs::path();
  }

  const fs::path& folder() const { return folder_; }

 private:
  fs::path snapshot() const { return folder_ / "snapshots" / commit_; }
  fs::path reference() const { return folder_ / "refs" / revision_; }

  std::string cached_commit() const {
    const std::string commit =
        fs::is_regular_file(reference()) ? std::string(trim(read_small_file(reference(), 100))) : revision_;
    return is_hex(commit, 40) ? commit : "";
  }

  HttpRequest request_to(const std::string& path) const {
    return {.url = endpoint() + path, .token = access_token(), .timeout_seconds = timeout_seconds(), .warn = warn_};
  }

  HttpRequest request_for(const std::string& revision, const std::string& file) const {
    return request_to(fmt::format("{}/resolve/{}{}", url_path(name_), url_escaped(revision), url_path(file)));
  }

  // A large file is announced by a redirect, whose target need not answer a HEAD.
  bool announces_file(const HttpReply& reply, const std::string& url) const {
    if (reply.status == 200 || !reply.header("x-linked-etag").empty()) return true;
    const std::string cause = reply.header("x-error-code");
    if (cause == "RevisionNotFound")
      fail("{} has no revision {} (status {} from {})", name_, revision_, reply.status, url);
    const char* withheld = withholds_token() ? ", which HF_HUB_DISABLE_IMPLICIT_TOKEN holds back" : "";
    if (cause == "GatedRepo") {
      fail<Unavailable>(
          "it is gated: accept its terms at {}{}, and set HF_TOKEN to a token of that account{} (status {} from {})",
          endpoint(), url_path(name_), withheld, reply.status, url);
    }
    if (reply.status == 401 || reply.status == 403 || cause == "RepoNotFound") {
      fail<Unavailable>("it does not exist, or needs a token with access to it in HF_TOKEN{} (status {} from {})",
                        withheld, reply.status, url);
    }
    if (reply.status != 404) fail<Unavailable>("{}: status {}", url, reply.status);
    return false;
  }

  std::string current_commit() const {
    HttpRequest request = request_for(revision_, "config.json");
    request.waits_if_busy = cached().empty();
    const HttpReply reply = http_head(request);
    // The hub also names the commit of a repository that lacks the file, as an adapter's does.
    if (!announces_file(reply, request.url) && reply.header("x-error-code") != "EntryNotFound")
      fail<Unavailable>("it does not exist, or has no config.json (status 404 from {})", request.url);
    std::string commit = reply.header("x-repo-commit");
    if (!is_hex(commit, 40)) fail<Unavailable>("{} did not answer as a model hub does", request.url);
    return commit;
  }

  static Blob blob_of(const HttpRequest& request, const HttpReply& reply) {
    std::string hash = reply.header(reply.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
    std::erase_if(hash, [](char c) { return c == '"' || c == 'W' || c == '/'; });
    if (!is_hex(hash, 40) && !is_hex(hash, 64)) fail("{} comes with no checksum", request.url);
    std::string size = reply.header("x-linked-size");
    if (size.empty() && reply.status == 200) size = reply.header("content-length");
    return {request, hash, std::strtoull(size.c_str(), nullptr, 10)};
  }

  // False if the model has no such file.
  bool obtain(const std::string& file) {
    const fs::path link = snapshot() / file, absence = folder_ / ".no_exist" / commit_ / file;
    if (fs::exists(link)) return true;
    if (fs::exists(absence)) return false;
    const HttpRequest request = request_for(commit_, file);
    const HttpReply reply = http_head(request);
    if (!announces_file(reply, request.url)) {
      // The mark is for ever, and for Python too. Any proxy or half-filled mirror can say 404.
      if (reply.header("x-error-code") != "EntryNotFound" || reply.header("x-repo-commit") != commit_) return false;
      std::error_code read_only;
      fs::create_directories(absence.parent_path(), read_only);
      std::ofstream(absence).flush();
      return false;
    }
    const Blob blob = blob_of(request, reply);
    const fs::path contents = folder_ / "blobs" / blob.hash;
    uint64_t received = 0;
    download_blob(blob, contents, [&](uint64_t done) {
      received = done;
      if (progress_) progress_(file, done, blob.size);
    });
    if (progress_ && received > blob.size) progress_(file, received, received);
    fs::create_directories(link.parent_path());
    std::error_code no_links;
    fs::create_symlink(contents.lexically_relative(link.parent_path()), link, no_links);
    if (!fs::exists(link)) {
      const fs::path copy = own_partial_path(contents.string() + "-copy");
      fs::copy_file(contents, copy);
      fs::rename(copy, link);
    }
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

  // The model's file list, which alone tells what its language model is called.
  std::vector<std::string> list_files() const {
    const HttpRequest request = request_to(fmt::format("/api/models{}/revision/{}", url_path(name_), commit_));
    std::string body;
    const HttpReply reply = http_get(request, 0, [&](int /*status*/, std::string_view bytes) {
      if (body.append(bytes).size() > kLargestIndex) fail<Unavailable>("{}: the answer is too long", request.url);
    });
    const auto json = nlohmann::json::parse(body, nullptr, false);
    if (!json.contains("siblings")) fail<Unavailable>("{} lists no files (status {})", request.url, reply.status);
    std::vector<std::string> files;
    for (const auto& entry : json["siblings"]) {
      if (entry.contains("rfilename") && entry["rfilename"].is_string()) files.push_back(entry["rfilename"]);
    }
    return files;
  }

  void obtain_language_model() {
    for (const fs::directory_entry& entry : fs::directory_iterator(snapshot() / "language_model")) {
      if (names_arpa_file(entry.path().string()) && entry.exists()) return;
    }
    std::vector<std::string> files;
    try {
      files = list_files();
    } catch (const Unavailable& error) {
      if (warn_) warn_(fmt::format("cannot look for the language model of {}: {}", location_, error.what()));
    }
    for (const std::string& file : files) {
      if (fs::path(file).parent_path() != "language_model" || !is_plain_path(file)) continue;
      if (names_arpa_file(file)) require(file);
      if ((file.ends_with(".bin") || file.ends_with(".binary")) && warn_)
        warn_(fmt::format("{} of {} is not downloaded: KenLM's binary format cannot be read", file, location_));
    }
  }

  std::string location_, name_, revision_, commit_;
  fs::path folder_;
  const Warn& warn_;
  const DownloadProgress& progress_;
};

}  // namespace

bool is_hub_name(const std::string& location) { return location.starts_with(kScheme); }

std::string fetch_file(const std::string& location, const std::string& file) try {
  const Warn nobody;
  const DownloadProgress unseen;
  return Repository(location, nobody, unseen).one_file(file).string();
} catch (const fs::filesystem_error& error) {
  fail("cannot keep {} in the cache at {}: {}", file, error.path1().string(), error.code().message());
}

std::string fetch(const std::string& location, const Warn& warn, const DownloadProgress& progress) try {
  if (std::error_code absent; !is_hub_name(location) || fs::exists(location, absent)) return location;
  Repository repository(location, warn, progress);
  if (is_offline()) {
    const fs::path cached = repository.cached();
    if (cached.empty())
      fail("{} is not in {}, and HF_HUB_OFFLINE forbids downloading it{}", location, repository.folder().string(),
           suggest_model(location));
    return cached.string();
  }
  try {
    return repository.download().string();
  } catch (const Unavailable& error) {
    const fs::path cached = repository.cached();
    if (cached.empty()) fail("cannot download {}: {}{}", location, error.what(), suggest_model(location));
    if (warn) warn(fmt::format("using the cached copy of {}, as the hub does not give it: {}", location, error.what()));
    return cached.string();
  }
} catch (const fs::filesystem_error& error) {
  fail("cannot keep {} in the cache at {}: {}. HF_HOME chooses another place.", location, error.path1().string(),
       error.code().message());
}

}  // namespace ds::hub
