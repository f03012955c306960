#pragma once

#include <vector>

#include "core/constants.hpp"
#include "models/analysis/transfer_function.hpp"

namespace simrun::models {

struct ResponsePoint {
  double omega = 0;
  double gain = 0;
  double phase = 0;  ///< continuous from omega = 0
};

/// Each is NaN if there is none.
struct ResponseFeatures {
  double dc_gain = not_a_number;
  double peak_gain = not_a_number;
  double peak_omega = not_a_number;
  double bandwidth = not_a_number;
  double gain_margin = not_a_number;
  double phase_margin = not_a_number;
  double phase_crossover = not_a_number;
  double gain_crossover = not_a_number;
};

/// Follows a transfer function up the frequencies, in steps over which its logarithm changes little. So the phase is
/// unwrapped and each feature is bracketed, whatever rows are asked for. It goes well beyond `from` and `to`, because a
/// margin does not depend on those.
class FrequencyResponse {
 public:
  /// `poles` say where narrow peaks may be.
  FrequencyResponse(TransferFunction transfer, const std::vector<ComplexNumber>& poles, double from, double to);

  /// Takes a step. False once it is over, and the rest can be called.
  bool advance();

  const std::vector<ResponsePoint>& curve() const { return curve_; }
  ResponsePoint at(double omega) const;
  const ResponseFeatures& features() const { return features_; }

 private:
  /// A step is given as the next frequency over the last, less 1.
  static constexpr double longest_ratio = 0.2;
  ResponsePoint beside(const ResponsePoint& known, double omega) const;
  void start_curve(double slowest);
  bool is_far_enough() const;
  void add_extremes();
  void find_peak();
  /// Where `height` changes sign along the curve.
  template <class Height>
  std::vector<ResponsePoint> crossings(const Height& height) const;
  void find_margins();

  TransferFunction transfer_;
  double from_;
  double to_;
  double fastest_ = 0;
  RealVector stops_;              ///< frequencies to be stepped on, the next one last
  double ratio_ = longest_ratio;  ///< of the next step
  bool is_inverting_ = false;
  bool has_pole_in_range_ = false;
  std::vector<ResponsePoint> curve_;
  ResponseFeatures features_;
};

}  // namespace simrun::models
