#include "capi/per_thread.hpp"

#include <pthread.h>

#include <memory>
#include <new>

namespace jitgemm::capi {

// A thread_local object would be gone when C's atexit handlers and key destructors run, and they may call.
PerThread& per_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t made = 0;
    if (pthread_key_create(&made, [](void* kept) { delete static_cast<PerThread*>(kept); }) != 0) {
      throw std::bad_alloc();
    }
    return made;
  }();
  if (void* const kept = pthread_getspecific(key)) return *static_cast<PerThread*>(kept);
  auto made = std::make_unique<PerThread>();
  if (pthread_setspecific(key, made.get()) != 0) throw std::bad_alloc();
  return *made.release();
}

}  // namespace jitgemm::capi
