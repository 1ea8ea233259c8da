#include "gpuresvd/service/people.h"

#include "common/base/refusal.h"
#include "common/slurm/library.h"

#include <grp.h>
#include <pwd.h>

namespace gpuresv {
namespace {

constexpr auto freshness = 60s;
constexpr auto catching_up_slice = 10ms;
constexpr std::size_t entry_size = 1 << 20;
constexpr int usual_most_groups = 64;

// The buffer is not cleared, because only its start is used unless a group is huge.
auto entry_buffer() { return std::make_unique_for_overwrite<std::array<char, entry_size>>(); }

Names groups_of(const passwd& user) {
    int count = usual_most_groups;
    std::vector<gid_t> ids(usual_most_groups);
    if (getgrouplist(user.pw_name, user.pw_gid, ids.data(), &count) < 0) {
        ids.resize(static_cast<std::size_t>(count));
        getgrouplist(user.pw_name, user.pw_gid, ids.data(), &count);
    }
    // Unused entries are zero, which would read as root's group.
    ids.resize(std::min(ids.size(), static_cast<std::size_t>(count)));
    const auto buffer = entry_buffer();
    Names names;
    for (const auto id : ids) {
        group entry{};
        group* found = nullptr;
        if (getgrgid_r(id, &entry, buffer->data(), buffer->size(), &found) == 0 && found)
            names.emplace_back(entry.gr_name);
    }
    return names;
}

Person look_up(Uid user) {
    Person person{.uid = user, .name = std::to_string(format_as(user)), .known = false};
    person.administrator = user == Uid{0} || format_as(user) == slurm::configuration().slurm_user_id;
    const auto buffer = entry_buffer();
    passwd entry{};
    passwd* found = nullptr;
    if (getpwuid_r(format_as(user), &entry, buffer->data(), buffer->size(), &found) == 0 && found) {
        person.name = entry.pw_name;
        person.known = true;
        person.groups = groups_of(entry);
    }
    return person;
}

void add_accounting(Person& person, const slurm::AccountingUsers& users) {
    const auto own = users.find(person.uid);
    person.accounting = own == users.end() ? Accounting{} : own->second.accounting;
    if (own == users.end())
        return;
    person.administrator = person.administrator || own->second.is_operator;
    person.accounts = own->second.accounts;
}

} // namespace

std::shared_ptr<const Person> People::find(Uid user) {
    std::unique_lock lock(mutex_);
    const auto [looked_up, earlier, queued] = known_[user];
    if (earlier && Clock::now() - looked_up < freshness)
        return earlier;
    const auto accounting = accounting_;
    lock.unlock();

    auto person = look_up(user);
    // A known user stays known while the directory server is down.
    if (!person.known && earlier) {
        person.name = earlier->name;
        person.known = earlier->known;
        person.groups = earlier->groups;
    }
    if (accounting)
        add_accounting(person, *accounting);
    lock.lock();
    return (known_[user] = {Clock::now(), std::make_shared<const Person>(std::move(person))}).person;
}

std::shared_ptr<const Person> People::find_afresh(Uid user) {
    auto person = *find(user);
    try {
        if (const auto users = slurm::load_users(person.name))
            add_accounting(person, *users);
    } catch (const slurm::Error&) {
        // The change that this is for is refused anyway if Slurm stays silent.
    }
    const std::lock_guard lock(mutex_);
    return (known_[user] = {Clock::now(), std::make_shared<const Person>(std::move(person))}).person;
}

std::shared_ptr<const Person> People::last_known(Uid user) {
    std::unique_lock lock(mutex_);
    auto& known = known_[user];
    if (!known.person) {
        lock.unlock();
        return find(user);
    }
    if (Clock::now() - known.looked_up >= freshness && !std::exchange(known.queued, true))
        outdated_.push_back(user);
    return known.person;
}

void People::catch_up() {
    for (const auto until = Clock::now() + catching_up_slice; Clock::now() < until;) {
        std::unique_lock lock(mutex_);
        if (outdated_.empty())
            return;
        const auto user = outdated_.front();
        outdated_.pop_front();
        lock.unlock();
        find(user);
    }
}

std::shared_ptr<const Person> People::find(const std::string& name) {
    const auto buffer = entry_buffer();
    passwd entry{};
    passwd* found = nullptr;
    if (getpwnam_r(name.c_str(), &entry, buffer->data(), buffer->size(), &found) != 0 || !found)
        throw not_found("There is no user " + quote(name) + '.');
    return find(Uid{entry.pw_uid});
}

void People::refresh() {
    if (const std::lock_guard lock(mutex_); accounting_read_ && Clock::now() - *accounting_read_ < freshness)
        return;
    auto users = slurm::load_users();
    const std::lock_guard lock(mutex_);
    accounting_read_ = Clock::now();
    accounting_ = users ? std::make_shared<const slurm::AccountingUsers>(std::move(*users)) : nullptr;
    for (auto& entry : known_)
        entry.second.looked_up -= freshness;
}

void People::forget() {
    const std::lock_guard lock(mutex_);
    accounting_read_.reset();
}

} // namespace gpuresv
