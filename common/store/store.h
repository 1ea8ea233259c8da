// The ledger on disk. What `save` has returned from survives a crash.
#pragma once

#include "common/base/files.h"
#include "common/model/ledger_cache.h"
#include "common/store/receipts.h"

namespace gpuresv {

class Store {
public:
    // Creates the ledger if the file is new. Throws if it is not one, or is of a later format.
    explicit Store(Database database);
    // The same for the daemon's own file. Throws, with the remedy, unless it can be written and is whole.
    // The file may be a backup that was copied there, among what the ledger before it has left behind.
    static Store open(const std::string& path);
    // Lets `open` make a new ledger where one has been moved away.
    static void start_afresh(const std::string& path);

    LedgerCache load();
    // When Slurm was last observed, to within a minute.
    Time last_seen();
    // The receipt is stored with the changes or not at all.
    void save(const LedgerCache& ledger, Time last_seen, const std::optional<Receipt>& receipt = {});
    void prune_events(Time before);

    // Opens a backup in memory. Throws unless it is a ledger and is whole.
    static Store from_backup(const std::string& image);
    // Takes over its content. Numbers that were given out since are not used again, and what has
    // been done to service keys since stands.
    void restore(Store& backup);

    Database& database() { return database_; }

private:
    void save_reservation(const Reservation& reservation, Time now);
    void skip_numbers(std::int64_t count);
    bool is_marked() const;
    void check_whole(const std::string& name);
    // Grows with every booking, start and charge.
    std::int64_t progress();
    void note_progress(std::int64_t progress) const;

    Database database_;
    // A file beside the ledger, because SQLite takes an emptied file, or a log that is cut or gone, for an earlier
    // state.
    Descriptor progress_file_;
};

} // namespace gpuresv
