#include "common/base/files.h"

#include <array>
#include <cstdio>
#include <fcntl.h>
#include <memory>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace gpuresv {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
}

Descriptor::~Descriptor() {
    if (descriptor_ >= 0)
        close(descriptor_);
}

void throw_errno(const std::string& action) {
    throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

std::optional<std::string> read_file(const std::string& path) { return read_file(path, std::string::npos); }

std::optional<std::string> read_file(const std::string& path, std::size_t enough) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && errno == ENOENT)
        return std::nullopt;
    if (!file)
        throw_errno("open " + path);
    std::string text;
    std::array<char, 16384> block{};
    while (const auto size = read(file.get(), block.data(), block.size())) {
        if (size < 0)
            throw_errno("read " + path);
        if (text.append(block.data(), static_cast<std::size_t>(size)).size() > enough)
            break;
    }
    return text;
}

void write_all(int descriptor, std::string_view text, const std::string& name) {
    while (!text.empty()) {
        const auto size = write(descriptor, text.data(), text.size());
        if (size < 0)
            throw_errno("write " + name);
        text.remove_prefix(static_cast<std::size_t>(size));
    }
}

void replace_file(const std::string& path, std::string_view text, std::optional<uid_t> owner, Durability durability) {
    std::string draft = path + ".XXXXXX";
    const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file)
        throw_errno("write " + path);
    try {
        write_all(file.get(), text, path);
        if (owner && (fchmod(file.get(), S_IRUSR) < 0 || fchown(file.get(), *owner, static_cast<gid_t>(-1)) < 0))
            throw_errno("hand over " + path);
        if (durability == Durability::synced && fsync(file.get()) < 0)
            throw_errno("write " + path);
        if (rename(draft.c_str(), path.c_str()) < 0)
            throw_errno("replace " + path);
    } catch (...) {
        unlink(draft.c_str());
        throw;
    }
}

void make_folder(const std::string& path, mode_t mode) {
    // chmod, because the caller's umask is not ours to choose inside Slurm's daemons.
    if (mkdir(path.c_str(), mode) == 0 ? chmod(path.c_str(), mode) < 0 : errno != EEXIST)
        throw_errno("create " + path);
}

std::optional<std::string> output_of(const std::string& command) {
    std::unique_ptr<FILE, int (*)(FILE*)> child(popen(command.c_str(), "re"), pclose);
    if (!child)
        throw_errno("run " + command);
    std::string text;
    for (int letter = 0; (letter = std::fgetc(child.get())) != EOF;)
        text += static_cast<char>(letter);
    return pclose(child.release()) == 0 ? std::optional(text) : std::nullopt;
}

} // namespace gpuresv
