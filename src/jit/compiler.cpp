#include "jit/compiler.hpp"

#include <atomic>
#include <optional>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/once_per_key.hpp"
#include "cache/store.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvrtc.hpp"
#include "cuda/version.hpp"
#include "jit/ptxas_report.hpp"
#include "jit/recipe.hpp"

namespace jitgemm::jit {
namespace {

std::shared_ptr<const Cubin> to_cubin(cache::Entry entry, bool compiled) {
  std::string log = entry.note(note::kLog);
  const PtxasReport report = parse_ptxas_report(log);
  return std::make_shared<const Cubin>(Cubin{.image = std::move(entry.payload),
                                             .log = std::move(log),
                                             .registers = report.registers,
                                             .stack_bytes = report.stack_bytes,
                                             .spill_bytes = report.spill_bytes,
                                             .nvrtc_version = static_cast<int>(entry.address.variant),
                                             .compiled = compiled});
}

}  // namespace

struct Compiler::State {
  State(const Settings& given, std::chrono::milliseconds lock_wait)
      : settings(given), log(given), store(given, lock_wait) {}

  /// The NVRTC that a miss would use, or null if there is none.
  const cuda::Nvrtc* try_nvrtc(const std::string& architecture) const {
    try {
      return &cuda::Nvrtc::open(settings, architecture);
    } catch (const Error&) {
      return nullptr;
    }
  }

  /// The driver that cubins must suit. Without one they are being made for other machines, whose drivers are
  /// taken to match the NVRTC that the settings name, or else to be current.
  int driver_version() {
    if (const int known = assumed_driver_version; known != 0) return known;
    int version = cuda::Driver::installed_version(settings.driver);
    if (version < cuda::kOldestVersion) {
      const cuda::Nvrtc* named = settings.nvrtc.empty() ? nullptr : try_nvrtc({});
      version = named != nullptr ? named->version : cuda::make_version(cuda::kNewestMajor, 0);
    }
    assumed_driver_version = version;
    return version;
  }

  /// Accepts the entries that the driver can load, and those that `nvrtc`, if given, would only make again.
  cache::Store::Wanted usable(const cuda::Nvrtc* nvrtc = nullptr) {
    return [this, nvrtc](std::uint32_t variant) {
      const auto version = static_cast<int>(variant);
      return (nvrtc != nullptr && version == nvrtc->version) || cuda::driver_loads(driver_version(), version);
    };
  }

  /// The search never picks such an NVRTC, but the settings may name one.
  void warn_if_unloadable(const cuda::Nvrtc& nvrtc) {
    if (settings.nvrtc.empty() || cuda::driver_loads(driver_version(), nvrtc.version)) return;
    if (warned_of_nvrtc.exchange(true)) return;
    log.warning("JITGEMM_NVRTC names NVRTC {}, whose kernels this machine's driver, for CUDA {}, cannot load",
                cuda::version_text(nvrtc.version), cuda::version_text(driver_version()));
  }

  [[noreturn]] void refuse_miss(const Program& program, const std::string& architecture, const Digest& key,
                                const std::function<std::string()>& cure) {
    std::string remark;
    if (const auto other = store.find(key, [](std::uint32_t) { return true; })) {
      remark = fmt::format(" It is there from NVRTC {}, but a driver for CUDA {} cannot load that.",
                           cuda::version_text(static_cast<int>(other->address.variant)),
                           cuda::version_text(driver_version()));
    }
    fail(ErrorCode::cache_miss,
         "the kernel {} for {} (key {}) is not in the cache at {}, and JITGEMM_CACHE_ONLY forbids compiling "
         "it.{} {}",
         program.name, architecture, key.hex(), store.describe(), remark,
         cure ? "To add it, run this where that is unset:\n  " + cure()
              : "To add it, run `jitgemm prewarm` where that is unset");
  }

  std::shared_ptr<const Cubin> read_or_compile(const Program& program, const std::string& architecture,
                                               const Recipe& recipe, const Digest& key,
                                               const std::function<std::string()>& cure) {
    bool compiled = false;
    std::optional<cache::Entry> entry = store.find(key, usable());
    if (!entry) {
      if (settings.cache_only) refuse_miss(program, architecture, key, cure);
      const cuda::Nvrtc& nvrtc = cuda::Nvrtc::open(settings, architecture);
      warn_if_unloadable(nvrtc);
      entry = store.find_or_make(key, usable(&nvrtc), [&] {
        const auto start = std::chrono::steady_clock::now();
        cache::Entry made = recipe.make_entry(nvrtc);
        const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        log.info("compiled {} for {} in {:.2f} s with NVRTC {} (key {})", program.name, architecture,
                 time.count(), cuda::version_text(nvrtc.version), key.hex());
        compiled = true;
        return made;
      });
    }
    if (!compiled) log.debug("read {} for {} from disk (key {})", program.name, architecture, key.hex());
    ++(compiled ? compiles : disk_hits);
    return to_cubin(*std::move(entry), compiled);
  }

  Settings settings;
  Log log;
  cache::Store store;
  OncePerKey<Digest, std::shared_ptr<const Cubin>> cubins;
  std::atomic<int> assumed_driver_version = 0;
  std::atomic<bool> warned_of_nvrtc = false;
  std::atomic<std::uint64_t> compiles = 0;
  std::atomic<std::uint64_t> disk_hits = 0;
};

Compiler::Compiler(const Settings& settings, std::chrono::milliseconds lock_wait)
    : state_(std::make_unique<State>(settings, lock_wait)) {}

Compiler::~Compiler() = default;

std::shared_ptr<const Cubin> Compiler::cubin(const Program& program, const std::string& architecture,
                                             const std::function<std::string()>& cure) {
  const Recipe recipe(program, architecture, state_->settings.lineinfo);
  const Digest key = recipe.key();
  return state_->cubins.get(
      key, [&] { return state_->read_or_compile(program, architecture, recipe, key, cure); });
}

bool Compiler::is_cached(const Program& program, const std::string& architecture) {
  const Digest key = Recipe(program, architecture, state_->settings.lineinfo).key();
  if (state_->store.find(key, state_->usable())) return true;
  // NVRTC is consulted only if there is an entry that the driver cannot load.
  return !state_->settings.cache_only && state_->store.find(key, [&](std::uint32_t variant) {
    return state_->usable(state_->try_nvrtc(architecture))(variant);
  });
}

std::string Compiler::ptx(const Program& program, const std::string& architecture) {
  const Recipe recipe(program, architecture, state_->settings.lineinfo);
  return recipe.compile(cuda::Nvrtc::open(state_->settings, architecture), cuda::Product::ptx).bytes;
}

Statistics Compiler::statistics() const {
  return {.compiles = state_->compiles, .disk_hits = state_->disk_hits};
}

}  // namespace jitgemm::jit
