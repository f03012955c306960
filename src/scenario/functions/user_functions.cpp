#include "scenario/functions/user_functions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "core/text.hpp"
#include "expr/parse/free_names.hpp"
#include "scenario/functions/user_table.hpp"

namespace simrun::scenario {
namespace {

Diagnostic diagnostic_in(const ConfigNode& entry, const std::string& text, const TextError& error) {
  return {entry.location(), entry.path(), error.what(), plain_symbols(text), error.offset()};
}

/// What a function's body can read.
class BodyNames final : public NameResolver {
 public:
  BodyNames(Scope& parameters, const Signature& signature, std::span<const TypedExpr> values)
      : parameters_(parameters), names_(signature.arguments), values_(values) {}

  std::optional<TypedExpr> find(const std::string& name) override {
    const auto argument = std::ranges::find(names_, name);
    return argument != names_.end() ? values_[static_cast<std::size_t>(argument - names_.begin())]
                                    : parameters_.find(name);
  }
  TypedExpr element(const std::string& name, std::span<const TypedExpr> indices) override {
    return std::ranges::count(names_, name) > 0 ? NameResolver::element(name, indices)
                                                : parameters_.element(name, indices);
  }
  std::optional<TypedExpr> call(const std::string& name, std::span<const TypedExpr> x) override {
    return parameters_.call(name, x);
  }
  Expr draw(RandomVariateKind /*kind*/) override {
    throw TextError("a function cannot draw random numbers; pass the draw as an argument", 0);
  }
  Expr delayed(Expr /*subject*/, double /*lag*/) override {
    throw TextError("a function cannot use delay; pass the delayed value as an argument", 0);
  }
  std::vector<std::string> known() const override {
    std::vector<std::string> all = parameters_.known();
    all.insert(all.begin(), names_.begin(), names_.end());
    return all;
  }
  std::vector<std::string> known_functions() const override { return parameters_.known_functions(); }

 private:
  Scope& parameters_;
  const std::vector<std::string>& names_;
  std::span<const TypedExpr> values_;
};

/// A call is expanded in place, so the graph knows nothing of functions, and each call has dimensions of its own.
/// A table is read at its first call, since parameters may both call it and be used by it.
class UserFunctions {
 public:
  UserFunctions(BuildContext& reader, const ConfigNode& scenario) : reader_(reader) {
    for (const ConfigNode& entry : scenario["functions"].items())
      reader.diagnostics.attempt([&] { declare_function(entry); });
    for (const ConfigNode& entry : scenario["tables"].items())
      reader.diagnostics.attempt([&] { declare(entry.key(), entry); });
  }

  std::optional<TypedExpr> call(const std::string& name, std::span<const TypedExpr> x) {
    const auto found = definitions_.find(name);
    if (found == definitions_.end()) return std::nullopt;
    Definition& definition = found->second;
    if (definition.has_error) throw InputError();
    return definition.signature ? expand(definition, *definition.signature, x) : table_of(definition)(x);
  }

  /// Finds what is wrong whatever the arguments are, even where there is no call.
  void check_all() {
    for (const std::string& name : reader_.parameters.function_names) {
      Definition& definition = definitions_.at(name);
      if (!definition.has_error && !definition.signature) reader_.diagnostics.attempt([&] { table_of(definition); });
      check_function(definition);
    }
  }

 private:
  struct Definition {
    std::string name;
    ConfigNode entry;
    std::optional<Signature> signature{};  ///< of a function
    ParsedExpr body{};
    std::optional<UserTable> table{};
    bool has_error = false;
    bool is_checked = false;
  };

  /// Keeps a definition on the list of those being worked on.
  class Visit {
   public:
    Visit(std::vector<const Definition*>& trail, const Definition& definition) : trail_(trail) {
      const auto earlier = std::ranges::find(trail, &definition);
      if (earlier != trail.end()) {
        std::string chain;
        for (auto each = earlier; each != trail.end(); ++each) chain += (*each)->name + " -> ";
        throw TextError(
            fmt::format("{} cannot call itself, as it does here: {}{}", quote(definition.name), chain, definition.name),
            0);
      }
      if (trail.size() == limits::expression_depth)
        throw TextError(fmt::format("functions call each other too deep (the limit is {})", limits::expression_depth),
                        0);
      trail.push_back(&definition);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { trail_.pop_back(); }

   private:
    std::vector<const Definition*>& trail_;
  };

  Definition& declare(const std::string& name, const ConfigNode& entry) {
    check_user_name(name, entry);
    if (name == "if" || name == "sum") entry.fail(quote(name) + " is a part of the syntax; choose another name");
    const auto [found, is_new] = definitions_.try_emplace(plain_symbols(name), Definition{name, entry});
    if (!is_new) entry.fail(fmt::format("the name {} is already taken by {}", quote(name), found->second.entry.path()));
    reader_.parameters.function_names.push_back(found->first);
    return found->second;
  }

  void declare_function(const ConfigNode& entry) {
    Definition& definition = declare(std::string(trimmed(entry.key().substr(0, entry.key().find('(')))), entry);
    definition.has_error = true;
    definition.signature.emplace(entry);
    const std::string text = entry.is(Json::Type::number) ? exact_text(entry.json().number()) : entry.json().text();
    try {
      definition.body = parse_expression(text);
    } catch (const TextError& error) {
      throw InputError(diagnostic_in(entry, text, error));
    }
    definition.has_error = false;
  }

  const UserTable& table_of(Definition& definition) {
    if (definition.table) return *definition.table;
    const Visit visit(trail_, definition);
    std::vector<FieldValue>& values_read = reader_.values_read;
    const std::size_t count = values_read.size();
    try {
      return definition.table.emplace(UserTable::read(reader_, definition.entry));
    } catch (const PendingDefinition&) {
      values_read.resize(count);
      throw;
    } catch (const InputError& error) {
      definition.has_error = true;
      for (const Diagnostic& diagnostic : error.diagnostics()) reader_.diagnostics.add(diagnostic);
      throw InputError();
    }
  }

  TypedExpr expand(const Definition& definition, const Signature& signature, std::span<const TypedExpr> x) {
    const std::size_t count = signature.arguments.size();
    if (x.size() != count)
      throw TextError(
          fmt::format("{} takes {} argument{}, not {}", definition.entry.key(), count, count == 1 ? "" : "s", x.size()),
          0);
    nested_calls_ = trail_.empty() ? 0 : nested_calls_ + 1;
    if (nested_calls_ > limits::nested_calls)
      throw TextError(fmt::format("one call leads to more than {} others, which is the limit", limits::nested_calls),
                      0);
    const Visit visit(trail_, definition);
    BodyNames names(reader_.parameters, signature, x);
    try {
      return build_term(definition.body, reader_.graph(), names);
    } catch (const MissingElement& error) {
      throw MissingElement(fmt::format("in {}, {}", definition.entry.key(), error.what()));
    } catch (const TextError& error) {
      reader_.diagnostics.add(diagnostic_in(definition.entry, definition.body.text, error));
      throw TextError(fmt::format("that error in {} comes from this call", definition.entry.key()), 0);
    }
  }

  void check_function(Definition& definition) {
    if (!definition.signature || definition.has_error) return;
    const Signature& signature = *definition.signature;
    const Visit visit(trail_, definition);
    if (std::exchange(definition.is_checked, true)) return;
    for (const PostfixOp* item : free_names(definition.body, signature.arguments)) {
      try {
        item->kind == PostfixOp::Kind::call ? check_call(item->word) : check_name(item->word, signature);
      } catch (const TextError& error) {
        definition.has_error = true;
        reader_.diagnostics.add(
            diagnostic_in(definition.entry, definition.body.text, TextError(error.what(), item->offset)));
      }
    }
  }

  void check_call(const std::string& name) {
    if (const auto found = definitions_.find(name); found != definitions_.end()) return check_function(found->second);
    if (!is_built_in_function(name)) call_function(name, {}, reader_.parameters);  // for its message
  }

  void check_name(const std::string& name, const Signature& signature) {
    if (reader_.parameters.has(name)) return reader_.parameters.mark_used(name);
    BodyNames names(reader_.parameters, signature, {});
    try {
      look_up_name(name, reader_.graph(), names);
    } catch (const TextError& error) {
      throw TextError(error.what() + std::string(" (a function reads only its arguments and the parameters)"), 0);
    }
  }

  BuildContext& reader_;
  std::map<std::string, Definition> definitions_;
  std::vector<const Definition*> trail_;  ///< each has called the next
  std::size_t nested_calls_ = 0;
};

}  // namespace

FieldSchema functions_field() {
  return field::map("functions", field::expression("", ""),
                    "Functions that any expression can call, under keys such as hill(c, k).");
}

Signature::Signature(const ConfigNode& entry) {
  const std::string advice = "the key of a function is its name and the names of its arguments, as in hill(c, k)";
  std::vector<PostfixOp> items;
  try {
    items = parse_expression(entry.key()).items;
  } catch (const TextError&) {
    entry.fail(advice);
  }
  if (items.back().kind != PostfixOp::Kind::call) entry.fail(advice);
  name = items.back().word;
  items.pop_back();
  for (const PostfixOp& item : items) {
    if (item.kind != PostfixOp::Kind::name || !is_identifier(item.word)) entry.fail(advice);
    if (std::ranges::count(arguments, item.word) > 0) entry.fail("two arguments are called " + quote(item.word));
    arguments.push_back(item.word);
  }
}

void read_parameters_and_functions(BuildContext& reader, const ConfigNode& scenario) {
  const auto functions = std::make_shared<UserFunctions>(reader, scenario);
  reader.parameters.on_call = [functions](const std::string& name, std::span<const TypedExpr> x) {
    return functions->call(name, x);
  };
  reader.read_parameters(scenario["parameters"]);
  functions->check_all();
}

}  // namespace simrun::scenario
