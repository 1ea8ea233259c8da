#include "common/store/receipts.h"

namespace gpuresv {

void Receipts::create_table() {
    database_.script(R"(
CREATE TABLE IF NOT EXISTS receipts (id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, key TEXT NOT NULL, request TEXT NOT NULL,
                                     time INTEGER NOT NULL, answer TEXT NOT NULL, UNIQUE (uid, key));
CREATE INDEX IF NOT EXISTS receipts_by_time ON receipts (time);
)");
}

std::optional<Receipt> Receipts::find(Uid user, const std::string& key, Time now) {
    std::optional<Receipt> found;
    if (database_.integer("SELECT count(*) FROM sqlite_schema WHERE name = 'receipts'") > 0)
        database_.run("SELECT request, time, answer FROM receipts WHERE uid = ? AND key = ? AND time > ?",
                      {format_as(user), key, to_unix(now - receipt_lifetime)}, [&](const Database::Row& row) {
                          found = Receipt{user, key, row.text(0), row.time(1), row.text(2)};
                      });
    return found;
}

void Receipts::add(const Receipt& receipt) {
    create_table();
    database_.run("DELETE FROM receipts WHERE time <= ?", {to_unix(receipt.time - receipt_lifetime)});
    database_.run("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?)",
                  {format_as(receipt.user), receipt.key, receipt.request, to_unix(receipt.time), receipt.answer});
    database_.run("DELETE FROM receipts WHERE id IN (SELECT id FROM receipts WHERE uid = ? ORDER BY id DESC "
                  "LIMIT -1 OFFSET ?)",
                  {format_as(receipt.user), most_receipts_per_user});
}

} // namespace gpuresv
