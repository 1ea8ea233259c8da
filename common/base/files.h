// File descriptors and whole files. Failures throw std::system_error naming the action, the path and the cause.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <sys/types.h>
#include <utility>

namespace gpuresv {

class Descriptor {
public:
    explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
    Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept;
    ~Descriptor();

    int get() const { return descriptor_; }
    explicit operator bool() const { return descriptor_ >= 0; }

private:
    int descriptor_;
};

[[noreturn]] void throw_errno(const std::string& action);

// Nothing if there is no such file.
std::optional<std::string> read_file(const std::string& path);
// The same, but it stops reading once it has more than `enough` bytes.
std::optional<std::string> read_file(const std::string& path, std::size_t enough);

void write_all(int descriptor, std::string_view text, const std::string& name);

enum class Durability { cached, synced };

// Readers see the old content or the new, never a part. Only the owner may read it.
void replace_file(const std::string& path, std::string_view text, std::optional<uid_t> owner = {},
                  Durability durability = Durability::cached);

// Succeeds if it is already there.
void make_folder(const std::string& path, mode_t mode);

// What a shell command prints. Nothing if it fails.
std::optional<std::string> output_of(const std::string& command);

} // namespace gpuresv
