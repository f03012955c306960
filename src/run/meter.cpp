#include "run/meter.hpp"

#include <algorithm>
#include <numeric>

#include "expr/math.hpp"

namespace simrun {
namespace {

struct SubjectCode {
  SubjectCode(const Measure& measure, const View& view) : code(switches.freeze(seen(measure, view)).front()) {}

  static Exprs seen(const Measure& measure, const View& view) {
    const bool is_condition = measure.kind == Measure::Kind::first_time || measure.kind == Measure::Kind::last_time;
    const Expr subject = measure.kind == Measure::Kind::rms ? measure.subject * measure.subject : measure.subject;
    return is_condition ? view.conditions({&subject, 1}) : view.values({&subject, 1});
  }

  SwitchSet switches;
  CurveCode code;
};

}  // namespace

Meter::Track::Track(const SwitchSet& switches, const CurveCode& code, std::size_t state_count,
                    std::span<const double> parameters)
    : board(switches, state_count, parameters), curve(code, parameters, board.path()), all_switches(switches.size()) {
  std::iota(all_switches.begin(), all_switches.end(), 0);
  reads_time =
      code.reads_time || std::ranges::any_of(all_switches, [&](std::size_t i) { return switches[i].code.reads_time; });
}

Meter::Meter(const Setup& setup)
    : measure_(setup.measure),
      span_(setup.span),
      from_(measure_.from.value_or(span_.start)),
      to_(measure_.to.value_or(span_.never())),
      parameters_(setup.parameters),
      state_(setup.state_count) {}

Meter::Track& Meter::track_for(const View& view) {
  std::unique_ptr<Track>& track = tracks_[&view];
  if (!track) {
    const SubjectCode& subject = view.cache.get({&measure_, 0}, [&] { return SubjectCode(measure_, view); });
    track = std::make_unique<Track>(subject.switches, subject.code, state_.size(), parameters_);
  }
  return *track;
}

double Meter::value_at(const Snapshot& snapshot) {
  Track& track = track_for(*snapshot.view);
  step_ = nullptr;
  point_ = snapshot.state;
  track.board.place_all_by_value(snapshot.time, snapshot.state);
  const double value = track.curve.at(snapshot.time, snapshot.state);
  if (!std::isfinite(value)) note_no_value(snapshot.time);
  return value;
}

void Meter::keep_moment(double time) {
  moment_.time = time;
  if (!measure_.keeps_moment) return;
  moment_.state.resize(state_.size());
  if (step_ != nullptr) step_->fill(step_->fraction_at(time), moment_.state.data());
  if (step_ == nullptr) std::copy_n(point_, state_.size(), moment_.state.begin());
}

void Meter::note_no_value(double time) {
  if (std::isnan(time_without_value_)) time_without_value_ = time;
  over_ = true;
}

bool Meter::was_cut_short() const {
  return effort_.exhausted() ||
         std::ranges::any_of(tracks_, [](const auto& track) { return track.second->board.is_overwhelmed(); });
}

void Meter::on_point(const Snapshot& snapshot) {
  if (!over_ && !span_.before(snapshot.time, from_) && !span_.before(to_, snapshot.time))
    take_point(snapshot.time, value_at(snapshot));
}

void Meter::on_span(const Span& span) {
  over_ = over_ || span_.before(to_, span.first.time);
  if (over_ || !span_.before(from_, span.end_time)) return;
  const Interpolant& ends = span.source->last_step();
  if (ends.discrete || (ends.start == ends.end && !track_for(*span.first.view).reads_time)) {
    const double begin = span_.before(span.first.time, from_) ? from_ : span.first.time;
    const double end = span_.earlier(span.end_time, to_);
    const double value = value_at(span.first);
    take_point(begin, value);
    take_level(value, end - begin);
    if (!ends.discrete) take_point(end, value);
    return;
  }
  const Interpolant& step = span.source->interpolant();
  const double from = span_.before(span.first.time, from_) ? step.fraction_at(from_) : span.from;
  const double to = span_.before(to_, span.end_time) ? step.fraction_at(to_) : span.to;
  effort_.begin_search();
  walk(track_for(*span.first.view), step, from, std::max(from, to));
}

void Meter::walk(Track& track, const Interpolant& step, double from, double to) {
  track.board.path().step = step_ = &step;
  if (track.board.size() == 0) return take_stretch(track.curve, step, from, to);
  step.fill(from, state_.data());
  track.board.place_all_by_value(step.time_at(from), state_.data());
  for (std::size_t stalls = 0; !over_;) {
    const auto place = stalls < 8 + 2 * track.board.size()
                           ? track.board.search(track.all_switches, from, to, crossings_)
                           : std::nullopt;
    take_stretch(track.curve, step, from, place.value_or(to));
    if (!place) return;
    stalls = *place == from ? stalls + 1 : 0;
    from = *place;
    step.fill(from, state_.data());
    pass_joints(track, step.time_at(from));
    if (from == to) return;
    effort_.begin_search();
  }
}

/// The subject is read on the joint too, because `x == 1` is true only there.
void Meter::pass_joints(Track& track, double time) {
  Switchboard& board = track.board;
  const auto follow_nested = [&] {
    for (std::size_t i = 0; i < board.size(); ++i) {
      if (board.set()[i].code.pieces.empty() || std::ranges::count(crossings_, i, &Crossing::index) > 0) continue;
      const double value = board.value(i, time, state_.data());
      if (!board.fits(i, value)) board.place_by_value(i, value);
    }
  };
  for (const bool beyond : {false, true}) {
    for (const Crossing& crossing : crossings_) {
      const Switch& identity = board.set()[crossing.index].identity;
      const double value = board.value(crossing.index, time, state_.data());
      const double joint = beyond ? identity.extent(board.piece(crossing.index)).low : board.joint_of(crossing);
      if (crossing.exit.heading == 0) {
        board.place_by_value(crossing.index, value);
        continue;
      }
      board.place(crossing.index,
                  beyond ? identity.piece_beside(joint, crossing.exit.heading) : identity.piece_at(joint), value);
    }
    follow_nested();
    if (!beyond) take_point(time, track.curve.at(time, state_.data()));
  }
}

}  // namespace simrun
