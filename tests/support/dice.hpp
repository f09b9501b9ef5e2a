// Seeded choices for property tests.
#pragma once

#include <initializer_list>
#include <random>

namespace jitgemm::testing {

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  /// Both ends included.
  int between(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }
  bool one_in(int count) { return between(1, count) == 1; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

 private:
  std::mt19937 random_;
};

}  // namespace jitgemm::testing
