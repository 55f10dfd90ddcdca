// The reports for a terminal and for a spreadsheet.
#include "bench/report.hpp"
#include "bench/sheets.hpp"
#include "table.hpp"

namespace weightmill::cli::bench {
namespace {

constexpr std::size_t kTensorsOnTerminal = 25;

std::string as_lines(const Names& lines) {
  std::string text;
  for (const std::string& line : lines) text += printable(line) + '\n';
  return text;
}

std::string cell_text(const Cell& cell) {
  return cell.candidate == 0 ? cell.text
                             : cat('#', cell.candidate, cell.text.empty() ? "" : " ", cell.text);
}

std::string sheet_text(const Sheet& sheet) {
  Names texts;
  for (const Column& column : sheet.columns) {
    texts.push_back((column.is_number ? ">" : "") + cell_text({column.heading, column.candidate}));
  }
  Table table(texts);
  for (const Row& row : sheet.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) texts[i] = cell_text(row[i]);
    table.add(texts);
  }
  return cat('\n', sheet.title, '\n', table.text(), as_lines(sheet.notes));
}

/// A spreadsheet would run a name that starts like a formula, and convert one that looks like a
/// number or a date. An apostrophe keeps it text.
std::string csv_cell(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string text = printable(value.get<std::string>());
  const std::size_t first = text.find_first_not_of(' ');
  if (first == std::string::npos) return text;
  if (std::string_view("=+-@'").find(text[first]) != std::string_view::npos ||
      text.find_first_not_of("0123456789 .,:/%eE+-") == std::string::npos) {
    text.insert(0, "'");
  }
  // Semicolons too: some spreadsheets split at them.
  return text.find_first_of(",;\"") == std::string::npos
             ? text
             : cat('"', join(split(text, '"'), "\"\""), '"');
}

/// `columns` are names, and where each is in a row.
std::string csv_of(const std::vector<std::pair<std::string, std::string>>& columns,
                   const std::vector<Json>& rows) {
  Names cells;
  for (const auto& column : columns) cells.push_back(column.first);
  std::string csv = join(cells, ",") + '\n';
  for (const Json& row : rows) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Json* value = &row;
      for (const std::string& key : split(columns[i].second, '/')) {
        value = value != nullptr && value->contains(key) ? &value->at(key) : nullptr;
      }
      cells[i] = value != nullptr ? csv_cell(*value) : "";
    }
    csv += join(cells, ",") + '\n';
  }
  return csv;
}

}  // namespace

std::string report_text(const Json& report) {
  std::string text = as_lines(setting_lines(report));
  for (const std::string& by : breakdown_names()) {
    const Sheet sheet = breakdown_sheet(report, by, kTensorsOnTerminal);
    if (!sheet.rows.empty()) text += sheet_text(sheet);
  }
  // Last, where a terminal leaves it in view.
  return cat(text, sheet_text(results_sheet(report)), '\n', as_lines(report.at("verdict")));
}

std::string report_csv(const Json& report, const std::string& breakdown) {
  std::vector<std::pair<std::string, std::string>> columns;
  std::vector<Json> rows;
  if (breakdown.empty()) {
    for (const char* key :
         {"recipe", "archive_bytes", "encode_mb_s", "decode_mb_s", "verified", "input_bytes",
          "ratio", "estimated", "archive_bytes_low", "archive_bytes_high", "timing", "threads",
          "peak_memory_bytes", "pareto", "baseline", "link_seconds", "error", "skipped"}) {
      columns.emplace_back(key, key);
    }
    columns.insert(columns.end() - 2,
                   {{"encode_spread", "encode/spread"},
                    {"decode_spread", "decode/spread"},
                    {"whole_process_pack_seconds", "whole_process/pack/seconds"},
                    {"whole_process_unpack_seconds", "whole_process/unpack/seconds"}});
    for (const Json& result : report.at("results")) {
      rows.emplace_back(result)["input_bytes"] = report.at("input_bytes");
    }
    return csv_of(columns, rows);
  }
  for (const Json* result : measured_results(report)) {
    if (!result->contains("breakdown")) continue;
    for (const Json& row : result->at("breakdown").at(breakdown)) {
      rows.emplace_back(Json{{"recipe", result->at("recipe")}}).update(row);
    }
  }
  if (rows.empty()) return "recipe\n";
  for (auto cell = rows[0].begin(); cell != rows[0].end(); ++cell)
    columns.emplace_back(cell.key(), cell.key());
  return csv_of(columns, rows);
}

}  // namespace weightmill::cli::bench
