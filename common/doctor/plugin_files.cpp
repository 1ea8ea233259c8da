#include "common/doctor/plugin_files.h"

#include "common/base/files.h"
#include "common/base/text.h"

#include <filesystem>
#include <fmt/core.h>
#include <glob.h>
#include <span>
#include <sstream>

namespace gpuresv {
namespace {

// As stamp.h writes it.
constexpr std::string_view stamp_mark = "gpuresv-stamp:0x";
constexpr int deepest_include = 8;

PluginFile stamped(const std::string& path, std::string_view bytes) {
    const auto at = bytes.find(stamp_mark);
    if (at == std::string_view::npos)
        return {path};
    const auto [number, version] = cut(cut(bytes.substr(at + stamp_mark.size()), '\0').first, ' ');
    unsigned release = 0;
    std::from_chars(number.begin(), number.end(), release, 16);
    return {path, fmt::format("{}.{:02}.{}", release >> 16U, release >> 8U & 255U, release & 255U),
            std::string(version)};
}

Names matching_files(const std::string& pattern) {
    glob_t found{};
    glob(pattern.c_str(), 0, nullptr, &found); // NOLINT(concurrency-mt-unsafe): only with GLOB_TILDE.
    const std::span paths(found.gl_pathv, found.gl_pathc);
    Names files(paths.begin(), paths.end());
    globfree(&found);
    return files;
}

std::optional<std::string> search(const std::filesystem::path& plugstack, int depth) {
    for (const auto& line : split(read_file(plugstack).value_or(""), '\n')) {
        std::string kind;
        std::string path;
        std::istringstream(std::string(cut(line, '#').first)) >> kind >> path;
        if (kind != "include" && path.ends_with("spank_gpuresv.so"))
            return path;
        if (kind == "include" && depth < deepest_include)
            for (const auto& file : matching_files(plugstack.parent_path() / path))
                if (auto found = search(file, depth + 1))
                    return found;
    }
    return std::nullopt;
}

} // namespace

PluginFile find_plugin(const std::string& name, const std::string& folders) {
    for (const auto& folder : split(folders, ':')) {
        const auto path = std::filesystem::path(folder) / name;
        if (const auto bytes = read_file(path))
            return stamped(path, *bytes);
    }
    return {name};
}

std::optional<std::string> spank_plugin_in(const std::string& plugstack) { return search(plugstack, 0); }

} // namespace gpuresv
