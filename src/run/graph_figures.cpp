#include "run/figure.hpp"
#include "run/graph_run.hpp"

namespace simrun {

void BuiltModel::illustrate(plot::Gallery& gallery) const {
  for (const Named& column : shape.columns) gallery.trace.push_back({column.name});
  for (const Named& column : drawn_columns)
    gallery.trace.push_back({.name = column.name, .dimension = column.term.dimension});
  if (own_figures) own_figures(gallery);
}

}  // namespace simrun
