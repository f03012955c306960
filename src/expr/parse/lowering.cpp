#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <map>

#include "core/text.hpp"
#include "expr/parse/typed_expr_checks.hpp"

namespace simrun::expr {
namespace {

using Kind = PostfixOp::Kind;
using Items = std::span<const PostfixOp>;

/// The truth of a condition, if it cannot change during a run.
std::optional<bool> settled(Expr condition) {
  if (!condition) return std::nullopt;
  while (condition.op() == Op::select && condition.operand(0).is_run_constant())
    condition = condition.operand(condition.operand(0).specialize() != 0 ? 1 : 2);
  return condition.is_run_constant() ? std::optional(condition.specialize() != 0) : std::nullopt;
}

/// Works through an expression's items with a stack. A term that needs a missing element or a pending definition is
/// empty, and its error waits beside it, in case a fixed condition discards that term.
class ExprLowering {
 public:
  ExprLowering(Graph& graph, NameResolver& names, std::span<const IndexValue> indices)
      : graph_(graph), names_(names), indices_(indices.begin(), indices.end()) {
    stack_.reserve(8);
  }

  TypedExpr build(Items items, double repeats) {
    run(items, repeats);
    throw_if_waiting(0);
    return stack_.back();
  }

 private:
  void run(Items items, double repeats) {
    for (std::size_t i = 0; i < items.size(); i += 1 + items[i].term_length) {
      if (items[i].kind == Kind::sum) {
        add_up(items[i], items.subspan(i + 1, items[i].term_length), repeats);
      } else {
        apply(items[i]);
      }
    }
  }

  void apply(const PostfixOp& item) {
    const std::size_t first = stack_.size() - item.operand_count;
    const TypedExpr term = result_of(item, first);
    stack_.resize(first);
    stack_.push_back(term);
  }

  /// The item's operands start at `first` in the stack.
  TypedExpr result_of(const PostfixOp& item, std::size_t first) try {
    if (!waiting_.empty() && waiting_.rbegin()->first >= first) return without_operand(item, first);
    if (item.kind == Kind::indexed && item.word.find('[') != std::string::npos)
      return member(item, std::span(stack_).subspan(first));
    return meaning(item, std::span(stack_).subspan(first));
  } catch (const MissingElement& error) {
    waiting_.try_emplace(first, std::make_exception_ptr(MissingElement(error.what(), item.offset)));
    return {};
  } catch (const PendingDefinition&) {
    waiting_.try_emplace(first, std::current_exception());
    return {};
  } catch (const TextError& error) {
    throw TextError(error.what(), item.offset);
  }

  TypedExpr meaning(const PostfixOp& item, std::span<const TypedExpr> operands) {
    switch (item.kind) {
      case Kind::number:
        return {.expr = graph_.constant(item.number),
                .dimension = item.dimension,
                .has_units = item.dimension.has_value(),
                .kind = item.quantity_kind};
      case Kind::indexed: return names_.element(item.word, operands);
      case Kind::operation: return with_kind_checked(apply_operator(item.word, operands), item, operands, names_);
      case Kind::call: return with_kind_checked(call_function(item.word, operands, names_), item, operands, names_);
      default: break;
    }
    const auto index = std::ranges::find(indices_, item.word, &IndexValue::name);
    return index != indices_.end() ? TypedExpr{graph_.constant(index->value)} : look_up_name(item.word, graph_, names_);
  }

  /// A name with indices inside it, such as spike[3].count.
  TypedExpr member(const PostfixOp& item, std::span<const TypedExpr> indices) {
    const std::size_t gap = item.word.find("[]");
    std::string name = item.word.substr(0, gap);
    for (const TypedExpr& index : indices) name += fmt::format("[{}]", index_from(index));
    return look_up_name(name + item.word.substr(gap + 2), graph_, names_);
  }

  TypedExpr without_operand(const PostfixOp& item, std::size_t first) {
    const bool chooses = item.kind == Kind::call && item.word == "if" && item.operand_count == 3;
    const bool joins = item.kind == Kind::operation && (item.word == "and" || item.word == "or");
    const std::optional<bool> truth = chooses || joins ? settled(stack_[first].expr) : std::nullopt;
    TypedExpr term;
    auto cause = waiting_.lower_bound(first);
    if (truth && chooses) {
      const std::size_t taken = first + (*truth ? 1 : 2);
      term = stack_[taken];
      cause = waiting_.find(taken);
    } else if (truth && *truth == (item.word == "or")) {
      term = {.expr = graph_.constant(*truth ? 1 : 0), .is_condition = true};
    }
    const std::exception_ptr error = term.expr ? nullptr : cause->second;
    waiting_.erase(waiting_.lower_bound(first), waiting_.end());
    if (error) waiting_.emplace(first, error);
    return term;
  }

  void throw_if_waiting(std::size_t first) const {
    const auto error = waiting_.lower_bound(first);
    if (error != waiting_.end()) std::rethrow_exception(error->second);
  }

  /// Takes the ends of a sum's range off the stack.
  std::array<std::int32_t, 2> take_range(const PostfixOp& item) {
    const std::size_t first = stack_.size() - 2;
    throw_if_waiting(first);
    try {
      const std::array range{index_from(stack_[first]), index_from(stack_.back())};
      stack_.resize(first);
      return range;
    } catch (const TextError& error) {
      throw TextError(error.what(), item.offset);
    }
  }

  void add_up(const PostfixOp& item, Items term, double repeats) {
    const auto [low, high] = take_range(item);
    if (std::ranges::count(indices_, item.word, &IndexValue::name) > 0)
      throw TextError(quote(item.word) + " is already an index here; give the sum another", item.offset);
    const double terms = repeats * (1.0 + high - low);
    if (terms > limits::sum_terms) {
      throw TextError(fmt::format("this sum has {} terms in all, and the limit is {}; if it is the same for every "
                                  "element, name it in 'define'",
                                  rounded_text(terms, 3), rounded_text(limits::sum_terms)),
                      item.offset);
    }
    const PostfixOp plus{.kind = Kind::operation, .operand_count = 2, .offset = item.offset, .word = "+"};
    stack_.push_back({graph_.constant(0)});
    indices_.push_back({item.word});
    for (std::int32_t index = low; index <= high && stack_.back().expr; ++index) {
      indices_.back().value = index;
      run(term, terms);
      apply(plus);
    }
    indices_.pop_back();
  }

  Graph& graph_;
  NameResolver& names_;
  std::vector<IndexValue> indices_;
  std::vector<TypedExpr> stack_;
  std::map<std::size_t, std::exception_ptr> waiting_;  ///< by index in the stack
};

}  // namespace

TypedExpr build_term(const ParsedExpr& syntax, Graph& graph, NameResolver& names, std::span<const IndexValue> indices,
                     std::size_t repeats) {
  return ExprLowering(graph, names, indices).build(syntax.items, static_cast<double>(repeats));
}

std::int32_t index_from(const TypedExpr& term) {
  const auto fail = [](const std::string& message) { throw TextError("an index must be " + message, 0); };
  if (!term.expr.is_run_constant()) fail("fixed: it can use parameters and other indices, but not the time or a state");
  if (term.has_units && term.dimension && *term.dimension != dimensions::none)
    fail("a pure number, but this is " + describe(*term.dimension));
  const double value = term.expr.specialize();
  const double whole = std::round(value);
  // A size such as L/dx is whole only to rounding.
  if (!(std::abs(value - whole) <= 1e-12 * std::max(1.0, std::abs(whole))))
    fail("a whole number, but this is " + rounded_text(value, 13) + "; round it with floor()");
  if (std::abs(whole) > limits::array_index)
    fail(fmt::format("within {} of 0, but this is {}", rounded_text(limits::array_index), rounded_text(value)));
  return static_cast<std::int32_t>(whole);
}

}  // namespace simrun::expr
