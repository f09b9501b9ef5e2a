// The meaning of each Grouping, restated for the reference.
#include <algorithm>

#include "base/math.hpp"
#include "support/product_operands.hpp"

namespace jitgemm::testing {
namespace {

using Fate = RowSource::Fate;

constexpr int kIdAlignment = 128;

struct Span {
  std::int64_t first, end;
};

std::vector<Span> spans_from_offsets(const GroupsCase& groups, std::int64_t count, std::int64_t length) {
  const std::vector<int>& offsets = groups.values;
  const std::int64_t alignment = std::max(groups.alignment, 1);
  const auto within = [&](std::int64_t offset) { return std::clamp<std::int64_t>(offset, 0, length); };
  auto next = offsets.begin();
  std::int64_t first = std::ssize(offsets) > count ? within(*next++) : 0;
  std::vector<Span> spans;
  for (; next != offsets.end(); ++next) {
    spans.push_back({first, std::max(first, within(*next))});
    first = within(round_up(spans.back().end, alignment));
  }
  return spans;
}

void follow_ids(const GroupsCase& groups, std::int64_t count, std::vector<RowSource>& sources) {
  const std::vector<int>& ids = groups.values;
  const int alignment = groups.alignment > 0 ? groups.alignment : kIdAlignment;
  for (RowSource& source : sources) {
    const int id = ids[source.row];
    const bool is_live = id >= 0 && id < count && id == ids[source.row / alignment * alignment];
    source.fate = is_live ? Fate::computed : Fate::zeroed;
    source.matrix = is_live ? id : 0;
  }
}

void follow_offsets(const std::vector<Span>& spans, std::vector<RowSource>& sources) {
  for (RowSource& source : sources) source.fate = Fate::untouched;
  for (std::int64_t group = 0; group < std::ssize(spans); ++group) {
    for (std::int64_t row = spans[group].first; row < spans[group].end; ++row) {
      sources[row].fate = Fate::computed;
      sources[row].matrix = group;
    }
  }
}

}  // namespace

std::vector<RowSource> row_sources(const ProductCase& spec) {
  const GroupsCase groups = spec.groups.value_or(GroupsCase{});
  const auto is = [&](Grouping grouping) { return spec.groups && groups.grouping == grouping; };
  const std::int64_t matrices =
      is(Grouping::ids) || is(Grouping::offsets) ? 1 : std::max<std::int64_t>(spec.batch, 1);
  const std::vector<Span> depths = is(Grouping::depth) ? spans_from_offsets(groups, spec.batch, spec.k)
                                                       : std::vector(matrices, Span{0, spec.k});
  std::vector<RowSource> sources;
  for (std::int64_t matrix = 0; matrix < matrices; ++matrix) {
    const std::int64_t count = is(Grouping::counts) ? groups.values[matrix] : spec.m;
    for (std::int64_t row = 0; row < spec.m; ++row) {
      sources.push_back({row < count ? Fate::computed : Fate::untouched, matrix, row, depths[matrix].first,
                         depths[matrix].end});
    }
  }
  if (is(Grouping::ids)) follow_ids(groups, spec.batch, sources);
  if (is(Grouping::offsets)) follow_offsets(spans_from_offsets(groups, spec.batch, spec.m), sources);
  return sources;
}

}  // namespace jitgemm::testing
