// The list of subcommands. Each is defined in the file of its name.
#include "command.hpp"

namespace jitgemm::cli {

Command source_command();
Command explain_command();
Command prewarm_command();
Command bench_command();
Command tune_command();
Command cache_command();
Command doctor_command();
Command emulate_command();

std::vector<Command> commands() {
  return {
      source_command(), explain_command(), prewarm_command(), bench_command(),
      tune_command(),   cache_command(),   doctor_command(),  emulate_command(),
  };
}

}  // namespace jitgemm::cli
