#pragma once

#include <algorithm>

#include "base/text.hpp"

namespace weightmill::cli {

/// Aligned columns of text, which it makes safe for a terminal.
class Table {
 public:
  /// A heading that starts with '>' is aligned right, with its column.
  explicit Table(Names headings) {
    for (std::string& heading : headings) {
      right_.push_back(heading.starts_with('>'));
      heading.erase(0, right_.back() ? 1 : 0);
    }
    widths_.resize(headings.size());
    add(std::move(headings));
  }

  void add(Names row) {
    row.resize(widths_.size());
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths_[column] = std::max(widths_[column], std::min(width_of(row[column]), kWidestColumn));
    }
    rows_.push_back(std::move(row));
  }

  [[nodiscard]] std::string text() const {
    std::string out;
    for (const Names& row : rows_) {
      for (std::size_t column = 0; column < row.size(); ++column) {
        const std::string gap(widths_[column] - std::min(widths_[column], width_of(row[column])),
                              ' ');
        out += (right_[column] ? gap + row[column] : row[column] + gap) + "  ";
      }
      out.erase(out.find_last_not_of(' ') + 1);
      out += '\n';
    }
    return out;
  }

 private:
  static constexpr std::size_t kWidestColumn = 100;

  static std::size_t width_of(const std::string& cell) {
    return std::count_if(cell.begin(), cell.end(), [](char c) { return (c & 0xC0) != 0x80; });
  }

  std::vector<bool> right_;
  std::vector<std::size_t> widths_;
  std::vector<Names> rows_;
};

}  // namespace weightmill::cli
