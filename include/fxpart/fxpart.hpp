#pragma once

// All of fxpart, except the headers for bindings (fields.hpp, source_screen.hpp) and those that bring in
// another library (boost_graph.hpp, json.hpp). The header of each query comes with report.hpp.

#include "fxpart/builder.hpp"
#include "fxpart/call_tree.hpp"
#include "fxpart/config.hpp"
#include "fxpart/draw.hpp"
#include "fxpart/error.hpp"
#include "fxpart/graph.hpp"
#include "fxpart/io.hpp"
#include "fxpart/node_map.hpp"
#include "fxpart/operator_info.hpp"
#include "fxpart/ostream.hpp"
#include "fxpart/plan.hpp"
#include "fxpart/qdq.hpp"
#include "fxpart/report.hpp"
#include "fxpart/support.hpp"
#include "fxpart/view.hpp"
