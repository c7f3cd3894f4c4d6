//! Text for a terminal. All of it goes through here, so that users' text can never act as a control code.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use weir_core::time::short;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// One line's worth of text in one style.
#[derive(Debug, Clone)]
pub struct Cell {
    text: String,
    style: Style,
    right: bool,
}

pub fn cell(style: Style, text: impl Display) -> Cell {
    let flat = |c| if matches!(c, '\n' | '\r' | '\t') { ' ' } else { harmless(c) };
    Cell { text: text.to_string().chars().map(flat).collect(), style, right: false }
}

/// A cell that lines up on its right in a table.
pub fn figure(style: Style, text: impl Display) -> Cell {
    Cell { right: true, ..cell(style, text) }
}

impl Cell {
    /// Cut to at most `width` columns.
    pub fn within(mut self, width: usize) -> Self {
        let mut used = 0;
        let too_far = |(_, c): &(usize, char)| {
            used += c.width().unwrap_or(0);
            used >= width
        };
        if let Some((end, _)) = self.text.char_indices().find(too_far).filter(|_| self.text.width() > width) {
            self.text.replace_range(end.., "…");
        }
        self
    }
}

/// Control codes, and the marks that turn text around, become a visible stand-in.
pub fn harmless(c: char) -> char {
    let turns = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if turns || (c.is_control() && c != '\t') { char::REPLACEMENT_CHARACTER } else { c }
}

/// What one command prints.
pub struct Page {
    text: String,
    now: Timestamp,
    zone: TimeZone,
}

impl Page {
    /// Times are shown against `now`, or else the clock.
    pub fn new(now: Option<Timestamp>) -> Self {
        Self {
            text: String::new(),
            now: now.unwrap_or_else(Timestamp::now),
            zone: crate::workspace::local_zone(),
        }
    }

    /// Cells with a space between them.
    pub fn line(&mut self, cells: impl IntoIterator<Item = Cell>) {
        for (index, Cell { text, style, .. }) in
            cells.into_iter().filter(|cell| !cell.text.is_empty()).enumerate()
        {
            let _ = write!(self.text, "{}{style}{text}{style:#}", if index > 0 { " " } else { "" });
        }
        self.text.push('\n');
    }

    /// Any number of lines.
    pub fn text(&mut self, text: &str) {
        self.styled(PLAIN, text);
    }

    pub fn styled(&mut self, style: Style, text: &str) {
        for line in text.lines() {
            let _ = writeln!(self.text, "{style}{}{style:#}", line.chars().map(harmless).collect::<String>());
        }
    }

    /// An empty line, unless the page is empty or ends with one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: impl Display) {
        self.gap();
        self.line([cell(BOLD, text)]);
    }

    /// Indented rows in columns. A column that is empty all the way takes no room.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<Cell>>) {
        let rows: Vec<Vec<Cell>> = rows.into_iter().collect();
        let width =
            |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.text.width()).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for row in &rows {
            let mut owed = 0;
            for (Cell { text, style, right }, width) in
                row.iter().zip(&widths).filter(|(_, width)| **width > 0)
            {
                let spare = width - text.width();
                owed += 2 + if *right { spare } else { 0 };
                if !text.is_empty() {
                    let _ = write!(self.text, "{:owed$}{style}{text}{style:#}", "");
                    owed = 0;
                }
                owed += if *right { 0 } else { spare };
            }
            self.text.push('\n');
        }
    }

    /// A table under column names. Each name lines up as its column's first cell does.
    pub fn table_with(&mut self, names: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) {
        let mut rows = rows.into_iter().peekable();
        let Some(first) = rows.peek() else { return };
        let names = names
            .iter()
            .zip(first)
            .map(|(name, below)| Cell { right: below.right, ..cell(DIM, name) })
            .collect();
        self.table([names].into_iter().chain(rows));
    }

    /// A local time, with its date unless that is today's.
    pub fn clock(&self, at: Timestamp) -> String {
        let (at, now) =
            (at.to_zoned_datetime(self.zone.clone()), self.now.to_zoned_datetime(self.zone.clone()));
        at.strftime(if at.date() == now.date() { "%H:%M" } else { "%Y-%m-%d %H:%M" }).to_string()
    }

    /// "14:30 (in 20m)".
    pub fn when(&self, at: Timestamp) -> String {
        format!("{} ({})", self.clock(at), self.distance(at))
    }

    /// "in 20m", "3.0h ago".
    pub fn distance(&self, at: Timestamp) -> String {
        if at > self.now {
            format!("in {}", short(at - self.now))
        } else {
            format!("{} ago", short(self.now - at))
        }
    }

    /// The time of day, to the second.
    pub fn stamp(&self) -> Cell {
        cell(DIM, self.now.to_zoned_datetime(self.zone.clone()).strftime("%H:%M:%S"))
    }

    pub fn print(self) -> io::Result<()> {
        anstream::stdout().lock().write_all(self.text.as_bytes())
    }

    pub fn print_to_stderr(self) -> io::Result<()> {
        anstream::stderr().lock().write_all(self.text.as_bytes())
    }
}

/// "warning: …" on stderr.
pub fn message(kind: &str, text: &str) {
    let mut page = Page::new(None);
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    page.line([
        cell(if kind == "error" { BAD } else { WARY }.bold(), format_args!("{kind}:")),
        cell(PLAIN, first),
    ]);
    page.text(rest);
    let _ = page.print_to_stderr();
}
