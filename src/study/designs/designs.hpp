#pragma once

#include <memory>
#include <vector>

#include "study/design.hpp"
#include "study/groundwork.hpp"

/// Each design's keys in `study`, and what reads them. The readers throw `InputError`.
namespace simrun::study {

Field sweep_field();
/// The first value of each path.
std::vector<Setting> opening_settings(const Entry& sweep);
std::unique_ptr<Design> read_sweep(Groundwork& groundwork, const Entry& sweep);

Field variants_field();
std::unique_ptr<Design> read_variants(Groundwork& groundwork, const Entry& variants);

Fields replication_fields();
std::unique_ptr<Design> read_replications(Groundwork& groundwork, const Entry& study);

Field convergence_field();
std::unique_ptr<Design> read_convergence(Groundwork& groundwork, const Entry& convergence);

}  // namespace simrun::study
