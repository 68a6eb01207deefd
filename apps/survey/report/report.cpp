#include "apps/survey/report/report.hpp"

#include <ctime>
#include <span>

#include "apps/survey/csv_file.hpp"
#include "apps/survey/report/answer_tables.hpp"
#include "apps/survey/report/html.hpp"
#include "apps/survey/report/plots.hpp"
#include "apps/survey/report/scene_figure.hpp"
#include "apps/survey/report/style.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app::survey {
namespace {

constexpr std::size_t kMostListedInputs = 200;
constexpr std::size_t kMostListedZones = 100;
constexpr std::size_t kMostZoneColumns = 4;

std::string or_dash(std::optional<double> number) {
  return number ? fixed(number, 1) : "–";
}

std::string heading(std::string_view title, std::string_view unit) {
  return concat(title, "<br><small>", unit, "</small>");
}

std::string fact(const char* name, const std::string& html) {
  return concat("<dt>", name, "</dt><dd>", html, "</dd>");
}

std::string note(const std::string& html) {
  return "<p class=\"note\">" + html + "</p>\n";
}

std::string warning_about(const std::vector<std::string>& inputs, const char* what) {
  constexpr std::size_t kMostNamed = 20;
  if (inputs.empty()) return {};
  return concat("<p class=\"warning\">This survey is incomplete. ", grouped(inputs.size()),
                inputs.size() == 1 ? " input " : " inputs ", what, ": ",
                join(std::span(inputs).first(std::min(inputs.size(), kMostNamed)), ", "),
                inputs.size() > kMostNamed ? " and others" : "", ".</p>\n");
}

std::string period_text(Period period, TimeScale scale) {
  const std::string start = scale.text(period.start);
  const std::string end = scale.text(period.end);
  const std::size_t date = start.find(' ') + 1;
  return start + " to " + (start.compare(0, date, end, 0, date) == 0 ? end.substr(date) : end);
}

double observed_seconds(const Recording& recording) {
  return recording.coverage.seconds_in({recording.period.start, INFINITY});
}

bool has_gaps(const Recording& recording) {
  return recording.period.seconds() - observed_seconds(recording) > 1;
}

// A recording's period ends just short of its last frame's end.
Period shown_period(const Recording& recording) {
  return {recording.period.start, std::round(recording.period.end + 0.05)};
}

std::string facts_of(const Recording& recording) {
  const Period period = shown_period(recording);
  std::string facts =
      fact("Period", period_text(period, recording.scale) + ' ' +
                         (recording.scale.is_clock ? recording.scale.zone(period.start) : "in the video"));
  const std::string missing = duration_text(recording.period.seconds() - observed_seconds(recording));
  return facts + fact("Observed", duration_text(observed_seconds(recording)) +
                                      (has_gaps(recording) ? ", with gaps of " + missing + " in all" : ""));
}

class Report {
 public:
  explicit Report(const Findings& findings)
      : findings_(findings), palette_(findings), first_(findings.recordings.front()) {}

  std::string page() const {
    const bool is_single = findings_.recordings.size() == 1;
    return concat(
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n",
        R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">)",
        R"(<meta name="viewport" content="width=device-width, initial-scale=1">)", "\n<title>Count survey",
        is_single ? ": " + escaped(first_.title) : "", "</title>\n<style>", kReportStyle,
        "</style></head><body>\n<h1>Count survey</h1>\n", header(),
        is_single ? results(first_.counts, &first_, 0) : all_inputs(), method(), "</body></html>\n");
  }

 private:
  std::string header() const {
    const std::vector<Recording>& all = findings_.recordings;
    std::string facts = fact("Source", html_name(first_.title)) + facts_of(first_);
    if (all.size() > 1) {
      double observed = 0;
      Period period = first_.period;
      for (const Recording& each : all) {
        observed += observed_seconds(each);
        period = {std::min(period.start, each.period.start), std::max(period.end, shown_period(each).end)};
      }
      facts = fact("Sources", grouped(all.size()) + " inputs");
      if (findings_.overall.timeline)
        facts += fact("Period", period_text(period, first_.scale) + ' ' + first_.scale.zone(period.start));
      facts += fact("Observed", duration_text(observed) + " in all");
    }
    facts += fact("Counted by", html_name(findings_.model) + ", with gst-torch " GSTTORCH_VERSION);
    facts += fact("Written", clock_text(static_cast<double>(std::time(nullptr)), "%Y-%m-%d %H:%M"));
    return "<dl>" + facts + "</dl>\n" + holes();
  }

  std::string holes() const {
    std::vector<std::string> damaged;
    std::vector<std::string> missing;
    for (const Recording& each : findings_.recordings) {
      if (!each.is_whole) damaged.push_back(html_name(each.title));
    }
    missing.reserve(findings_.missing.size());
    for (const Recording& each : findings_.missing) missing.push_back(html_name(each.title));
    return warning_about(missing, "could not be counted at all") +
           warning_about(damaged, "could be counted only in part, because of damage");
  }

  std::string all_inputs() const {
    std::string html = "<h2>All inputs together</h2>\n" + results(findings_.overall, nullptr, 0) +
                       "<h2>By input</h2>\n" + input_table();
    for (std::size_t i = 0; i < findings_.recordings.size(); ++i) {
      const Recording& recording = findings_.recordings[i];
      // Many inputs are the parts of one survey, for which one picture is enough.
      if (findings_.recordings.size() > kMostDetailedInputs) {
        return html + "<h2>The scene in " + html_name(recording.title) + "</h2>\n" +
               scene_figure(recording, findings_.zones, i);
      }
      html += concat("<section class=\"input\"><h2>", html_name(recording.title), "</h2>\n<dl>", facts_of(recording),
                     "</dl>\n", results(recording.counts, &recording, i), "</section>\n");
    }
    return html;
  }

  // Of one recording, or of all if that is null.
  std::string results(const Counts& counts, const Recording* recording, std::size_t number) const {
    std::string html = zone_table(counts) + distance_table(counts);
    if (std::ranges::all_of(counts.zones, &ClassTallies::empty)) {
      html +=
          "<p class=\"warning\">Nothing was counted. Check in the picture that the zones lie across the objects' "
          "paths.</p>\n";
    }
    if (recording != nullptr) html += scene_figure(*recording, findings_.zones, number);
    for (std::size_t zone = 0; zone < std::min(counts.zones.size(), kMostDetailedZones); ++zone) {
      if (!counts.zones[zone].empty()) html += zone_section(counts, zone, recording != nullptr ? *recording : first_);
    }
    if (counts.zones.size() > kMostDetailedZones) {
      html += note(concat("Only the first ", kMostDetailedZones, " zones are shown in detail. counts.csv has all ",
                          grouped(counts.zones.size()), '.'));
    }
    return html;
  }

  std::string zone_table(const Counts& counts) const {
    const bool has_speeds = findings_.zones.front().ground != nullptr;
    std::vector<std::string> header{"Zone", "Type", "In", "Out", "Total"};
    if (has_speeds) header.insert(header.end(), {heading("Mean speed", "km/h"), heading("85th percentile", "km/h")});
    std::string rows;
    for (std::size_t i = 0; i < std::min(counts.zones.size(), kMostListedZones); ++i) {
      const Zone& zone = findings_.zones[i];
      const TwoWayTally sum = sum_of(counts.zones[i]);
      std::vector<std::string> cells{html_name(zone.name), zone.is_line() ? "line" : "area", grouped(sum.in.count),
                                     grouped(sum.out.count), "<b>" + grouped(total_of(zone, sum)) + "</b>"};
      Distribution speeds = sum.in.speeds;
      speeds.add(sum.out.speeds);
      if (has_speeds) cells.insert(cells.end(), {or_dash(speeds.mean()), or_dash(speeds.percentile(kUsualPercentile))});
      rows += table_row(cells);
    }
    return table(header, rows);
  }

  // A line has the speeds of those that come from the other one, so neither alone describes the road.
  std::string distance_table(const Counts& counts) const {
    const std::vector<Zone>& zones = findings_.zones;
    if (zones.front().ground) return {};  // Then each line has speeds in both directions.
    std::string rows;
    const auto add_row = [&](const std::string& name, const Distribution& speeds, const char* css_class) {
      rows += table_row(
          {name, grouped(speeds.count()), or_dash(speeds.mean()), or_dash(speeds.percentile(kUsualPercentile))}, "td",
          css_class);
    };
    const auto add_way = [&](std::size_t from, std::size_t to) {
      const bool inward = edge_of(zones[to].points, 0).side(edge_of(zones[from].points, 0).at(0.5)) <= 0;
      const TwoWayTally sum = sum_of(counts.zones[to]);
      Distribution speeds = inward ? sum.in.speeds : sum.out.speeds;
      add_row(concat("From ", html_name(zones[from].name), " to ", html_name(zones[to].name)), speeds, "");
      return speeds;
    };
    const std::size_t listed = std::min(zones.size(), kMostListedZones);
    for (std::size_t first = 0; first < listed; ++first) {
      for (std::size_t second = first + 1; second < listed; ++second) {
        if (std::ranges::count(zones[first].distances, zones[second].name, &LineDistance::line) == 0) continue;
        Distribution both = add_way(first, second);
        both.add(add_way(second, first));
        add_row("Both directions", both, "total");
      }
    }
    if (rows.empty()) return {};
    return table({"Speeds between lines", "Timed", heading("Mean speed", "km/h"), heading("85th percentile", "km/h")},
                 rows);
  }

  // An object that enters an area and leaves it is one visit.
  static std::uint64_t total_of(const Zone& zone, const TwoWayTally& tally) {
    return zone.is_line() ? tally.count() : tally.in.count;
  }

  std::string zone_section(const Counts& counts, std::size_t index, const Recording& recording) const {
    const Zone& zone = findings_.zones[index];
    std::string html = "<section class=\"zone\"><h3>" + html_name(zone.name) + "</h3>\n";
    std::string about =
        zone.is_line() ? "Crossings of a line." : "Visits to an area. The total counts each entry once.";
    for (const auto& [line, metres] : zone.distances) {
      about += concat(" Speeds are of objects that came from ", html_name(line), ", ", metres, " m away.");
    }
    if (!counts.peaks.empty() && counts.peaks[index].period.seconds() < recording.period.seconds()) {
      const auto& [period, count] = counts.peaks[index];
      about +=
          concat(" The busiest ", period.seconds() == kSecondsInHour ? "hour" : duration_text(period.seconds()),
                 " was ", period_text(period, recording.scale), ", with ", grouped(count), " in and out together.");
    }
    html += note(about) + class_table(counts.zones[index], zone, recording.picture);
    if (const auto attributes = counts.attributes.find(index); attributes != counts.attributes.end()) {
      const TwoWayTally sum = sum_of(counts.zones[index]);
      html += answer_tables(attributes->second, {sum.in.count, sum.out.count}, zone.is_line());
    }
    if (counts.timeline) html += plot_over_time(*counts.timeline, index, zone.is_line(), palette_);
    return html + plot_speeds(sum_of(counts.zones[index]), zone.is_line()) + "</section>\n";
  }

  // The columns of a zone's class table after its share, as headings and values.
  static std::vector<std::pair<std::string, std::optional<double>>> measures(const Zone& zone,
                                                                             const TwoWayTally& tally) {
    std::vector<std::pair<std::string, std::optional<double>>> columns;
    const auto add_speeds = [&](const Distribution& speeds, const char* way) {
      columns.emplace_back(heading(concat("Mean", way), "km/h"), speeds.mean());
      columns.emplace_back(heading(concat("85%", way), "km/h"), speeds.percentile(kUsualPercentile));
    };
    if (!zone.is_line()) {
      columns = {{heading("Mean stay", "s"), tally.out.mean_dwell()},
                 {heading("Longest stay", "s"), tally.out.max_dwell()}};
    }
    if (zone.measures_speed() && zone.is_line()) add_speeds(tally.in.speeds, " in");
    if (zone.measures_speed()) add_speeds(tally.out.speeds, zone.is_line() ? " out" : "");
    return columns;
  }

  std::string class_table(const ClassTallies& classes, const Zone& zone, Size picture) const {
    const TwoWayTally sum = sum_of(classes);
    const auto way = [&](bool inward) {
      return zone.is_line() ? concat(' ', direction_arrow(zone, picture, inward)) : "";
    };
    std::vector<std::string> header{"Class", "In" + way(true), "Out" + way(false), "Total", "Share"};
    for (const auto& [title, value] : measures(zone, sum)) header.push_back(title);
    const auto row = [&](const std::string& name, const TwoWayTally& tally, const char* css_class) {
      const double share =
          static_cast<double>(total_of(zone, tally)) / std::max(1.0, static_cast<double>(total_of(zone, sum)));
      std::vector<std::string> cells{name, grouped(tally.in.count), grouped(tally.out.count),
                                     grouped(total_of(zone, tally)), fixed(100 * share, 1) + '%'};
      for (const auto& [title, value] : measures(zone, tally)) cells.push_back(or_dash(value));
      return table_row(cells, "td", css_class);
    };
    std::multimap<std::uint64_t, std::string, std::greater<>> by_count;
    for (const auto& [label, tally] : classes) {
      by_count.emplace(total_of(zone, tally), row(palette_.key(label) + html_name(findings_.labels[label]), tally, ""));
    }
    std::string rows;
    for (const auto& [count, html] : by_count) rows += html;
    return table(header, classes.size() > 1 ? rows + row("All classes", sum, "total") : rows);
  }

  std::string input_table() const {
    const std::size_t zones = std::min(findings_.zones.size(), kMostZoneColumns);
    const std::size_t inputs = std::min(findings_.recordings.size(), kMostListedInputs);
    const bool has_clock = findings_.overall.timeline.has_value();
    std::vector<std::string> header{"Input", "Observed"};
    if (has_clock) header.emplace_back("From");
    for (std::size_t i = 0; i < 2 * zones; ++i)
      header.push_back(heading(html_name(findings_.zones[i / 2].name), i % 2 == 0 ? "in" : "out"));
    std::string rows;
    for (const Recording& recording : std::span(findings_.recordings).first(inputs)) {
      std::vector<std::string> cells{
          html_name(recording.title) + (recording.is_whole && !has_gaps(recording) ? "" : " <i>(incomplete)</i>"),
          duration_text(observed_seconds(recording))};
      if (has_clock) cells.push_back(recording.scale.text(recording.period.start));
      for (std::size_t i = 0; i < 2 * zones; ++i) cells.push_back(grouped(recording.in_and_out[i]));
      rows += table_row(cells);
    }
    const bool is_all = zones == findings_.zones.size() && inputs == findings_.recordings.size();
    return table(header, rows) +
           (is_all
                ? ""
                : note(concat("This table shows ", inputs, " of ", grouped(findings_.recordings.size()), " inputs and ",
                              zones, " of ", grouped(findings_.zones.size()), " zones. counts.csv has them all.")));
  }

  std::string method() const {
    std::string html = concat(
        "<section class=\"method\"><h2>Method</h2>\n<p>A detection model found and classified the objects in the "
        "video, and "
        "a tracker followed them from frame to frame. An object counts each time it crosses a line, or enters or "
        "leaves an area. "
        "The counts are automatic: the model can miss objects that are small, dark or hidden, and can mistake their "
        "class.</p>\n");
    if (findings_.zones.front().ground) {
      html +=
          "<p>Speeds come from each object's path on the ground, which is taken to be flat and is scaled by the "
          "measured points. "
          "A line gives the speed at the crossing, and an area gives the mean speed inside.</p>\n";
    }
    if (std::ranges::any_of(findings_.zones, &Zone::measures_speed)) {
      html +=
          "<p>An object is not timed if its track is too short or unsteady. 85% of the timed objects were no faster "
          "than the 85th percentile.</p>\n";
    }
    return concat(html, "<p>counts.csv has the counts for every ", duration_text(findings_.interval),
                  ", and events.csv has each event.</p></section>\n");
  }

  const Findings& findings_;
  const Palette palette_;
  const Recording& first_;
};

}  // namespace

std::string report_page(const Findings& findings) {
  return Report(findings).page();
}

}  // namespace gsttorch::app::survey
