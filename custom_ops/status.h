// Turns exceptions into the messages of the C interface.
#pragma once

#include <exception>
#include <new>
#include <string>

namespace pcgen {

template <typename Work>
const char* StatusOf(Work work) {
  static thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::bad_alloc&) {
    return "Out of memory.";
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace pcgen
