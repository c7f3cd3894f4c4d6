//! The whole ledger as JSON Lines: a header, one line a row, and a last line that counts them.

use std::io::{BufRead, Read, Write};

use serde_json::{Map, Value as Document, json};

use crate::driver::Value;
use crate::{Claim, Error, FORMAT, Result, SCHEMA, Tx};

const MAX_LINE_BYTES: u64 = 64 << 20;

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

impl Tx<'_> {
    pub fn export(&mut self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{}", json!({ "weir_ledger": FORMAT }))?;
        let mut rows = 0_u64;
        for table in tables() {
            let sql = format!("SELECT {} FROM {} ORDER BY 1", table.column_list(), table.name);
            self.each(&sql, &[], |row| {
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
                rows += 1;
                Ok(writeln!(out, "{}", Document::Object(line))?)
            })?;
        }
        Ok(writeln!(out, "{}", json!({ "rows": rows }))?)
    }

    /// Fills an empty ledger, and gives the number of rows. An export that was cut short is refused.
    pub fn import(&mut self, input: &mut dyn BufRead) -> Result<u64> {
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
        let value = |&(column, kind): &(&str, &str)| {
            let value = match (record.get(column).filter(|document| !document.is_null()), kind) {
                (None, _) => Some(Value::Null),
                (Some(document), "INTEGER") => document.as_i64().map(Value::Integer),
                (Some(document), "REAL") => document.as_f64().map(Value::Real),
                (Some(document), "TEXT") => document.as_str().map(|text| Value::Text(text.into())),
                (Some(document), _) => {
                    Some(Value::Blob(serde_json::from_value::<Claim>(document.clone())?.pack()?.into()))
                }
            };
            value.ok_or_else(|| Error::Damaged(format!("`{column}` is not {}", kind.to_lowercase())))
        };
        let values = table.columns.iter().map(value).collect::<Result<Vec<_>>>()?;
        let places: Vec<String> = (1..=values.len()).map(|number| format!("?{number}")).collect();
        let sql =
            format!("INSERT INTO {} ({}) VALUES ({})", table.name, table.column_list(), places.join(", "));
        self.driver.change(&sql, &values).map(drop)
    }
}
