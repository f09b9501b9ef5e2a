#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include <jitgemm/error.hpp>

namespace jitgemm::testing {

/// Expects `action` to throw an Error whose message holds each of `phrases`.
template <class Action>
void expect_error(const Action& action, std::initializer_list<std::string_view> phrases) {
  try {
    action();
    ADD_FAILURE() << "nothing was reported, where the message should hold: " << *phrases.begin();
  } catch (const Error& error) {
    for (const std::string_view phrase : phrases) {
      EXPECT_NE(std::string_view(error.what()).find(phrase), std::string_view::npos)
          << "'" << phrase << "' is not in:\n"
          << error.what();
    }
  }
}

}  // namespace jitgemm::testing
