#include "common/state/driver_environment.hpp"

#include <array>
#include <cstdlib>
#include <string>

namespace clpool {
namespace {

// ocl-icd takes a library's path in the first. Khronos's loader finds no folder there, and reads the second.
constexpr std::array loader_variables{"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"};

std::string saved_name(const char* variable) { return std::string("CLPOOL_OUTER_") + variable; }

}  // namespace

void show_only_driver(const std::filesystem::path& driver) {
  for (const char* variable : loader_variables) {
    const char* outer = std::getenv(variable);
    ::setenv(saved_name(variable).c_str(), outer != nullptr ? outer : "", 0);
    ::setenv(variable, driver.c_str(), 1);
  }
  ::unsetenv("OCL_ICD_DEFAULT_PLATFORM");
}

void show_own_drivers() {
  for (const char* variable : loader_variables) {
    if (const char* outer = std::getenv(saved_name(variable).c_str()))
      *outer != '\0' ? ::setenv(variable, outer, 1) : ::unsetenv(variable);
  }
  ::setenv("CLPOOL_DRIVER", "off", 1);
}

}  // namespace clpool
