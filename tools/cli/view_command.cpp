#include "commands.hpp"
#include "session.hpp"

namespace fxpart::cli {

void run_view(Session& /*session*/) { throw QueryError("this build has no viewer"); }

}  // namespace fxpart::cli
