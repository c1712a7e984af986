#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace clpool {

/// The rows of one query: `for (auto rows = db.query(...); rows.next();) use(rows.bytes(0));`
class Rows {
 public:
  bool next();
  std::string bytes(int column) const;
  std::int64_t integer(int column) const;

 private:
  friend class Database;
  Rows(sqlite3* connection, const char* sql);
  void bind(int place, std::string_view bytes);
  void bind(int place, std::int64_t integer);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// One SQLite file, readable by its owner only. One thread at a time may use the object; other objects and processes
/// may have the file open, and a call waits for their writes. A change is on the disk when its call returns. Strings
/// are stored as blobs. A damaged file throws `bad_input`, and other failures `io`.
class Database {
 public:
  /// Opens the file, running `schema` if it is new. A file of another `version` is refused with `version_mismatch`. An
  /// empty path gives a database in memory.
  Database(const std::filesystem::path& path, int version, const char* schema);

  /// `values` stand for the question marks.
  template <class... Values>
  [[nodiscard]] Rows query(const char* sql, const Values&... values) {
    Rows rows(connection_.get(), sql);
    [[maybe_unused]] int place = 0;
    (rows.bind(++place, values), ...);
    return rows;
  }

  /// Returns how many rows changed.
  template <class... Values>
  std::int64_t run(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return changed_rows();
  }

  /// Differs from its last value if another connection has changed the file since.
  std::int64_t outside_changes();

 private:
  std::int64_t changed_rows() const;
  std::int64_t single_integer(const char* sql);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

/// Holds the write lock, and undoes everything unless committed.
class Transaction {
 public:
  explicit Transaction(Database& database);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  Database* open_;
};

}  // namespace clpool
