#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "tools/serve/answers.h"
#include "tools/serve/batcher.h"
#include "tools/serve/http_server.h"
#include "tools/serve/site_policy.h"

namespace ds::serve {

// The routes, and who may use them. It must outlive the server's run().
class Service {
 public:
  Service(HttpServer& server, const std::vector<cli::Replica>& replicas, const ServeOptions& options, std::string token,
          SitePolicy sites);

 private:
  struct Route {
    const char* path;
    Work work;
    Plan (*plan)(const Upload&, const ServeOptions&);
  };

  static const Route* upload_route(const std::string& path);
  // Throws Refusal for all that can be refused without reading the body.
  void admit(const httplib::Request& request) const;
  Answer look_up(const std::string& path) const;
  void take_upload(const Route& route, const httplib::Request& request, const httplib::ContentReader& reader,
                   httplib::Response& response);

  HttpServer& server_;
  ServeOptions options_;
  std::string token_;
  SitePolicy sites_;
  bool transcribes_, diarizes_;
  Metrics metrics_;
  Batcher batcher_;
  std::atomic<int> held_ = 0;
};

}  // namespace ds::serve
