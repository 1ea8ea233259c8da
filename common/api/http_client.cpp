#include "common/api/http_client.h"

#include <curl/curl.h>

namespace gpuresv {
namespace {

constexpr long connect_seconds = 3;

struct Sink {
    std::string& text;
    std::size_t room;
};

std::size_t collect(char* data, std::size_t /*one*/, std::size_t size, void* pointer) {
    auto& sink = *static_cast<Sink*>(pointer);
    if (size > sink.room - sink.text.size())
        return 0;
    sink.text.append(data, size);
    return size;
}

} // namespace

HttpClient::HttpClient(Limits limits, const std::string& ca_file)
    : answer_bytes_(limits.answer_bytes), handle_(curl_easy_init(), curl_easy_cleanup) {
    auto* curl = handle_.get();
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    // Login nodes often have a proxy for the internet, which cannot reach the controller.
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connect_seconds);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(limits.silence.count()));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, static_cast<long>(limits.whole_request.count()));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    if (!ca_file.empty())
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file.c_str());
}

HttpClient::Answer HttpClient::exchange(const std::string& method, const std::string& url,
                                        const std::string& credential_header, const std::string& body) {
    const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
        curl_slist_append(curl_slist_append(nullptr, credential_header.c_str()), "Content-Type: application/json"),
        curl_slist_free_all);
    Answer answer;
    Sink sink{answer.body, answer_bytes_};
    auto* curl = handle_.get();
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &sink);
    if (method == "GET") {
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    } else {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());
    }
    if (const auto result = curl_easy_perform(curl); result != CURLE_OK) {
        answer.failure = result == CURLE_WRITE_ERROR ? "The answer is too long" : curl_easy_strerror(result);
        long bytes_sent = 0;
        curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &bytes_sent);
        answer.may_have_arrived = bytes_sent > 0;
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    return answer;
}

std::string HttpClient::header(const char* name) const {
    curl_header* header = nullptr;
    return curl_easy_header(handle_.get(), name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : "";
}

std::string url_escaped(const std::string& text) {
    const std::unique_ptr<char, void (*)(void*)> result(
        curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
    return text_of(result.get());
}

} // namespace gpuresv
