#pragma once

#include <functional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace clpool::cli {

/// Declares one subcommand's options. It stands between the commands and CLI11, whose header is slow to compile. Names
/// are CLI11's: "--name", "-D", "-o,--out", or a bare word for a positional argument.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(&app) {}

  /// Adds a subcommand.
  Command add(const std::string& name, const std::string& summary);

  Command& flag(const std::string& names, bool& value, const std::string& help);
  /// A flag that may carry a value after "=". Each bare use adds "true".
  Command& flag(const std::string& names, std::vector<std::string>& values, const std::string& help);
  Command& option(const std::string& names, std::string& value, const std::string& placeholder,
                  const std::string& help);
  Command& required(const std::string& names, std::string& value, const std::string& placeholder,
                    const std::string& help);
  /// An option that may be repeated with one value each time, or the remaining positional arguments.
  Command& repeated(const std::string& names, std::vector<std::string>& values, const std::string& placeholder,
                    const std::string& help);
  Command& footer(const std::string& text);
  /// What the subcommand does. An Error of kind `usage` exits with 2, and any other with 1.
  void action(std::function<void()> run);

 private:
  CLI::App* app_;
};

}  // namespace clpool::cli
