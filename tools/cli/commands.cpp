// The list of subcommands. Each is defined in the file of its name.
#include "command.hpp"

namespace jitgemm::cli {

Command source_command();

std::vector<Command> commands() {
  return {
      source_command(),
  };
}

}  // namespace jitgemm::cli
