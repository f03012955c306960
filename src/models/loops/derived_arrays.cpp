#include "models/loops/derived_arrays.hpp"

#include "core/limits.hpp"
#include "core/time_grid.hpp"
#include "expr/graph/math.hpp"
#include "models/equation_reading.hpp"

namespace simrun::models::loops {
namespace {

/// What `add_site` puts after the purpose of an expression's later draws.
std::string primes(std::size_t position) {
  constexpr std::size_t max_primes = 64;
  if (position > max_primes) throw Unsupported("more than 64 random numbers in one expression");
  std::string suffix(position, '\'');
  return suffix;
}

}  // namespace

std::string path_before_key(const ConfigNode& entry) {
  return entry.path().substr(0, entry.path().size() - entry.key().size());
}

const NamedArray& DerivedArrays::add(NamedArray array) {
  array.start = static_cast<std::int64_t>(system_.size + system_.extra_size);
  system_.extra_size += static_cast<std::size_t>(array.box.size());
  if (static_cast<double>(system_.extra_size) > 8 * limits::loop_elements)
    throw Unsupported("so many earlier values and random numbers");
  return arrays_.emplace_back(std::move(array));
}

const NamedArray& DerivedArrays::earlier(const NamedArray& array, double lag) {
  if (const auto origin = origins_.find(&array); origin != origins_.end())
    return earlier(*origin->second.first, TimeGrid(origin->second.second, lag).at(1));
  const NamedArray*& copy = earlier_[{&array, lag}];
  if (copy != nullptr) return *copy;
  copy = &add({.name = array.name, .rank = array.rank, .box = array.box, .type = array.type, .moves = array.moves});
  origins_[copy] = {&array, lag};
  system_.earlier.push_back({static_cast<std::size_t>(array.start), static_cast<std::size_t>(array.box.size()), lag,
                             static_cast<std::size_t>(copy->start)});
  return *copy;
}

const NamedArray& DerivedArrays::draws(const RangeKey& key, std::size_t position, RandomVariateKind kind) {
  const NamedArray*& array = draws_[{key.entry.path(), position}];
  if (array != nullptr) return *array;
  array = &add({.name = "a draw", .rank = key.rank, .box = key.box});
  const LoopSystem::Array elements{path_before_key(key.entry) + array_name_in(key.entry.key()),
                                   key.box.lowest(key.rank), key.box.counts, static_cast<std::size_t>(array->start)};
  system_.draws.push_back({kind, elements, primes(position)});
  return *array;
}

const NamedArray& DerivedArrays::single_draw(std::vector<LoopSystem::Draws>& draws, RandomVariateKind kind) {
  const NamedArray& array = add({.name = "a draw"});
  draws.push_back({kind, {"", {}, array.box.counts, static_cast<std::size_t>(array.start)}, primes(draws.size())});
  return array;
}

Expr LoopBodies::earlier(Expr variable, double lag) {
  if (variable.node().address().buffer != operand_buffer) return variable;
  BodyOperand own = operand(variable);
  if (own.lag) return element(*own.array, own.indices, own.lag + lag);
  if (own.array != nullptr)
    return own.array->kind == NamedArray::Kind::state ? element(derived_.earlier(*own.array, lag), own.indices)
                                                      : variable;
  own.term = shifted_back(own.term, lag, start_, std::bind_front(&LoopBodies::earlier, this));
  return intern(own, {own.term.id(), static_cast<NodeId>(own.axis), static_cast<NodeId>(own.length)});
}

Expr LoopBodies::earlier_by_index(Expr subject, Expr lag) {
  const Tape tape = tape_of(subject);
  const auto shift = [&](std::size_t i, const Operands& operands) {
    const Expr original = tape.originals[i];
    if (original.op() != Op::variable || dependence(original).is_fixed()) return rebuilt(original, operands);
    if (original.node().address().buffer == time_buffer) return max(original - lag, start_);
    BodyOperand own = operand(original);
    if (own.array != nullptr) return element(*own.array, own.indices, own.lag ? own.lag + lag : lag);
    own.term = earlier_by_index(own.term, lag);
    return intern(own, {own.term.id(), static_cast<NodeId>(own.axis), static_cast<NodeId>(own.length)});
  };
  return rewrite(tape, shift).front();
}

}  // namespace simrun::models::loops
