//! Keeps the tables of one paste that show one time.
//!
//! People paste the same table before and after a change. Checked together, a pod and its successor would share an
//! address.

use std::collections::BTreeMap;

use super::row::{Id, Row};

/// Of two rows for one object, as `--watch` prints, the later counts.
type Table = BTreeMap<Id, Row>;

#[derive(Default)]
pub struct PastedTables {
    open: Table,
    /// Rows of the open table were left out or could not be read.
    is_shortened: bool,
    closed: Vec<Table>,
    /// The position in `closed` of the last table that had each object.
    latest: BTreeMap<Id, usize>,
    /// A later table has replaced an earlier one, so the others may be from either time.
    shows_two_times: bool,
    /// The line of a row that was dropped with its table, and that the later table lacks.
    pub superseded_line: Option<u64>,
}

impl PastedTables {
    pub fn add(&mut self, row: Row) {
        self.open.insert(row.id.clone(), row);
    }

    pub fn mark_shortened(&mut self) {
        self.is_shortened = true;
    }

    pub fn close(&mut self) {
        let mut table = std::mem::take(&mut self.open);
        if std::mem::take(&mut self.is_shortened) {
            table.values_mut().for_each(|row| row.lists_all = false);
        }
        let repeats = |row: &Row| {
            self.earlier(&row.id)
                .is_some_and(|earlier| earlier.agrees_with(row))
        };
        if table.values().all(repeats) {
            self.add_columns(table);
        } else {
            self.supersede(table);
        }
    }

    fn earlier(&self, id: &Id) -> Option<&Row> {
        self.closed[*self.latest.get(id)?].get(id)
    }

    /// The table is an excerpt of earlier ones, but it may show more of each object, as `--show-labels` does.
    fn add_columns(&mut self, table: Table) {
        for (id, row) in table {
            if let Some(earlier) = self.closed[self.latest[&id]].get_mut(&id) {
                earlier.cells.extend(row.cells);
            }
        }
    }

    fn supersede(&mut self, table: Table) {
        for id in table.keys() {
            let Some(position) = self.latest.insert(id.clone(), self.closed.len()) else {
                continue;
            };
            let dropped = std::mem::take(&mut self.closed[position]);
            let differs = |row: &Row| {
                table
                    .get(&row.id)
                    .is_none_or(|later| !later.agrees_with(row))
            };
            self.shows_two_times |= dropped.values().any(differs);
            let lost = dropped.values().filter(|row| !table.contains_key(&row.id));
            self.superseded_line = self.superseded_line.or(lost.map(|row| row.line).min());
        }
        self.closed.push(table);
    }

    pub fn into_rows(self) -> impl Iterator<Item = Row> {
        let rows = self.closed.into_iter().flat_map(Table::into_values);
        rows.map(move |row| Row {
            lists_all: row.lists_all && !self.shows_two_times,
            ..row
        })
    }
}
