// One libcurl handle, which keeps its connection from one request to the next.
#pragma once

#include "common/base/text.h"
#include "common/base/time.h"

#include <memory>

namespace gpuresv {

class HttpClient {
public:
    struct Limits {
        Duration silence{};
        // 0 for none.
        Duration whole_request{};
        std::size_t answer_bytes = SIZE_MAX;
    };

    struct Answer {
        // libcurl's words, if no whole answer came.
        std::string failure;
        bool may_have_arrived = true;
        long status = 0;
        std::string body;
    };

    // TLS is verified, against `ca_file` if that is given. Redirections are not followed, and no proxy is used.
    explicit HttpClient(Limits limits, const std::string& ca_file = "");

    // `body` is JSON.
    Answer exchange(const std::string& method, const std::string& url, const std::string& credential_header,
                    const std::string& body);
    // Of the last answer.
    std::string header(const char* name) const;

private:
    std::size_t answer_bytes_;
    std::unique_ptr<void, void (*)(void*)> handle_;
};

std::string url_escaped(const std::string& text);

} // namespace gpuresv
