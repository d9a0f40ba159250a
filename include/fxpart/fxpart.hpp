#pragma once

// All of fxpart, except the two headers that bring in another library: boost_graph.hpp and json.hpp.

#include "fxpart/builder.hpp"
#include "fxpart/config.hpp"
#include "fxpart/connectivity.hpp"
#include "fxpart/diff.hpp"
#include "fxpart/draw.hpp"
#include "fxpart/effects.hpp"
#include "fxpart/error.hpp"
#include "fxpart/graph.hpp"
#include "fxpart/io.hpp"
#include "fxpart/match.hpp"
#include "fxpart/qdq.hpp"
#include "fxpart/quant.hpp"
#include "fxpart/report.hpp"
#include "fxpart/sequence.hpp"
#include "fxpart/sites.hpp"
#include "fxpart/source_partition.hpp"
#include "fxpart/split.hpp"
#include "fxpart/summary.hpp"
#include "fxpart/support.hpp"
#include "fxpart/view.hpp"
