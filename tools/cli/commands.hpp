#pragma once

namespace fxpart::cli {

class Session;

void run_info(Session& session);
void run_nodes(Session& session);
void run_sources(Session& session);
void run_partitions(Session& session);
void run_connected(Session& session);
void run_convert(Session& session);
void run_extract(Session& session);

void run_sequence(Session& session);
void run_match(Session& session);
void run_quant(Session& session);
void run_presets(Session& session);

void run_effects(Session& session);
void run_split(Session& session);
void run_validate(Session& session);

void run_view(Session& session);
void run_draw(Session& session);
void run_sites(Session& session);
void run_diff(Session& session);

}  // namespace fxpart::cli
