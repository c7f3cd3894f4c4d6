//! The whole ledger as JSON Lines: a header, one line a row, and a last line that counts them.

use std::io::{BufRead, BufReader, Read, Seek, Write};

use serde::Deserialize;
use serde_json::{Map, Value as Document, json};
use weir_core::{Health, Lease, Memory, Meter, Offer};

use crate::driver::Value;
use crate::{Claim, Error, FORMAT, Ledger, Result, SCHEMA, Tx};

const MAX_LINE_BYTES: u64 = 64 << 20;
/// Rows in memory at a time.
const PAGE: usize = 200;

struct Table {
    name: &'static str,
    /// Each with its SQL type. The first is the key.
    columns: Vec<(&'static str, &'static str)>,
}

/// Read from the schema, so that no column can be left out of an export.
fn tables() -> Vec<Table> {
    let table = |definition: &'static str| {
        let (name, rest) = definition.split_once(" (")?;
        let lines = rest.lines().map(str::trim).take_while(|line| !line.starts_with(')'));
        let columns = lines.filter(|line| !line.starts_with("--")).filter_map(|line| {
            let mut words = line.split([' ', ',']);
            Some((words.next()?, words.next()?))
        });
        Some(Table { name, columns: columns.collect() })
    };
    SCHEMA.split("CREATE TABLE ").skip(1).filter_map(table).collect()
}

impl Table {
    fn column_list(&self) -> String {
        self.columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    }
}

impl Ledger {
    /// Fills an empty ledger, and gives the number of rows. An export that was cut short is refused.
    pub fn import(&mut self, input: &mut dyn Read) -> Result<u64> {
        // A slow pipe must not hold up other writers, or be taken for a frozen one.
        let mut copy = tempfile::tempfile()?;
        std::io::copy(input, &mut copy)?;
        copy.rewind()?;
        self.write(|tx| tx.import(&mut BufReader::new(copy)))
    }
}

impl Tx<'_> {
    pub fn export(&mut self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{}", json!({ "weir_ledger": FORMAT }))?;
        let mut rows = 0;
        for table in tables() {
            let mut after = None;
            loop {
                let page = self.page(&table, after)?;
                page.iter().try_for_each(|line| writeln!(out, "{line}"))?;
                rows += page.len();
                let Some(last) = page.get(PAGE - 1) else { break };
                after = Some(last[table.columns[0].0].clone());
            }
        }
        Ok(writeln!(out, "{}", json!({ "rows": rows }))?)
    }

    /// The rows that follow the key `after`.
    fn page(&mut self, table: &Table, after: Option<Document>) -> Result<Vec<Document>> {
        let (key, kind) = table.columns[0];
        let after: Vec<Value<'_>> =
            after.iter().map(|after| value(key, kind, Some(after))).collect::<Result<_>>()?;
        let rest = if after.is_empty() { String::new() } else { format!("WHERE {key} > ?1") };
        let sql =
            format!("SELECT {} FROM {} {rest} ORDER BY 1 LIMIT {PAGE}", table.column_list(), table.name);
        let mut page = Vec::new();
        self.driver.query(&sql, &after, &mut |row| {
            let mut line = Map::from_iter([("table".to_owned(), table.name.into())]);
            for (index, (column, _)) in table.columns.iter().enumerate() {
                let document = match row.value(index)? {
                    Value::Null => continue,
                    Value::Integer(number) => number.into(),
                    Value::Real(number) => number.into(),
                    Value::Text(text) => text.into(),
                    Value::Blob(bytes) => serde_json::to_value(Claim::unpack(&bytes)?)?,
                };
                line.insert((*column).to_owned(), document);
            }
            page.push(line.into());
            Ok(())
        })?;
        Ok(page)
    }

    fn import(&mut self, input: &mut dyn BufRead) -> Result<u64> {
        if self.position()? > 0 {
            return Err(Error::NotEmpty);
        }
        let tables = tables();
        // Idle polls leave rows behind without anything having happened.
        for table in &tables {
            self.execute(&format!("DELETE FROM {}", table.name), &[])?;
        }
        let (mut rows, mut begun, mut ended, mut text) = (0, false, false, String::new());
        for line in 1.. {
            let bad = |cause: String| Error::BadExport { line, cause };
            text.clear();
            match (&mut *input)
                .take(MAX_LINE_BYTES)
                .read_line(&mut text)
                .map_err(|error| bad(error.to_string()))?
            {
                0 if ended => break,
                0 => return Err(bad("the export ends too soon".to_owned())),
                _ if text.trim().is_empty() => continue,
                _ if ended => return Err(bad("there is more after the end of the export".to_owned())),
                _ => {}
            }
            let record: Map<String, Document> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .map_err(|error| bad(error.to_string()))?;
            if !std::mem::replace(&mut begun, true) {
                match record.get("weir_ledger").and_then(Document::as_i64) {
                    Some(FORMAT) => {}
                    Some(found) => return Err(Error::Newer { place: "export".to_owned(), found }),
                    None => return Err(bad("this is not the output of `weir export`".to_owned())),
                }
            } else if let Some(table) =
                tables.iter().find(|table| record.get("table") == Some(&table.name.into()))
            {
                self.import_row(table, &record).map_err(|error| bad(error.to_string()))?;
                rows += 1;
            } else if record.get("rows") == Some(&rows.into()) {
                ended = true;
            } else {
                return Err(bad(format!("expected a row, or a last line that counts the {rows} so far")));
            }
        }
        Ok(rows)
    }

    fn import_row(&mut self, table: &Table, record: &Map<String, Document>) -> Result<()> {
        let values = table.columns.iter().map(|&(column, kind)| value(column, kind, record.get(column)));
        let values = values.collect::<Result<Vec<_>>>()?;
        let places: Vec<String> = (1..=values.len()).map(|number| format!("?{number}")).collect();
        let sql =
            format!("INSERT INTO {} ({}) VALUES ({})", table.name, table.column_list(), places.join(", "));
        self.driver.change(&sql, &values).map(drop)
    }
}

fn value<'a>(column: &str, kind: &str, document: Option<&'a Document>) -> Result<Value<'a>> {
    let Some(document) = document.filter(|document| !document.is_null()) else { return Ok(Value::Null) };
    let value = match kind {
        "INTEGER" => document.as_i64().map(Value::Integer),
        "REAL" => document.as_f64().map(Value::Real),
        "TEXT" => document.as_str().map(|text| Value::Text(text.into())),
        _ => Some(Value::Blob(Claim::deserialize(document)?.pack()?.into())),
    };
    if let Some(text) = document.as_str() {
        check_record(column, text)?;
    }
    value.ok_or_else(|| Error::Damaged(format!("`{column}` is not {}", kind.to_lowercase())))
}

/// A record that decisions read must not get in unless it can be read.
fn check_record(column: &str, text: &str) -> serde_json::Result<()> {
    match column {
        "lease" => serde_json::from_str::<Lease>(text).map(drop),
        "memory" => serde_json::from_str::<Memory>(text).map(drop),
        "health" => serde_json::from_str::<Health>(text).map(drop),
        "meter" => serde_json::from_str::<Meter>(text).map(drop),
        "offer" => serde_json::from_str::<Offer>(text).map(drop),
        _ => Ok(()),
    }
}
