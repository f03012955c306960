#pragma once

#include "core/namespaces.hpp"

namespace simrun::core {

/// A vector in a plane, of numbers or of expressions.
template <class Number>
struct Vec2 {
  Number x;
  Number y;

  friend Vec2 operator+(const Vec2& a, const Vec2& b) { return {a.x + b.x, a.y + b.y}; }
  friend Vec2 operator-(const Vec2& a, const Vec2& b) { return {a.x - b.x, a.y - b.y}; }
  friend Vec2 operator*(Number k, const Vec2& a) { return {k * a.x, k * a.y}; }
  friend Number dot(const Vec2& a, const Vec2& b) { return a.x * b.x + a.y * b.y; }
  /// A quarter turn anticlockwise.
  Vec2 left() const { return {-y, x}; }
};

}  // namespace simrun::core
