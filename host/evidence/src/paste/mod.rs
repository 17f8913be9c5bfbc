//! Terminal output as people paste it into a ticket: kubectl's tables among prompts, prose and other output.
//!
//! A row is told by its words and not by its columns, since a paste often loses its spacing, and `grep` its heading.

mod command;
mod fields;
mod row;
mod tables;
mod unsupported;

use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Notice, Object};
use podsane_objects::text::console::is_console_message;
use podsane_objects::text::file::File;

use self::command::Command;
use self::row::{Heading, Row, RowKind, is_name, resembles_row};
use self::tables::PastedTables;

/// The little that one row of a table tells of an object.
pub struct TableRow {
    /// It is of a kind of its own, such as `PodRow`, so that nothing can take it for the whole object.
    pub object: Object,
    /// The kind of the object that the row shows.
    pub shows: GroupKind,
}

/// What a paste holds, apart from whole objects.
pub struct Pasted {
    pub rows: Vec<TableRow>,
    pub notes: Vec<Notice>,
    /// Each of these names a kind of output that is not read, and the command to run instead.
    pub unsupported: Vec<Notice>,
}

/// Reads a paste line by line.
pub struct Paste<'a> {
    file: &'a File,
    /// The namespace of a row whose table and command name none.
    default_namespace: Option<&'a str>,
    /// The `kubectl get` that printed the current lines, if the paste shows it.
    command: Option<Command>,
    section: Section,
    tables: PastedTables,
    unreadable_rows: Vec<u64>,
    unsupported: Vec<Notice>,
}

#[derive(Clone, Copy)]
enum Section {
    Prose,
    /// A table that is read. It has a heading unless that was left out.
    Table(Option<Heading>),
    OtherTable,
}

/// Tells whether a line is a heading or a row of one of kubectl's tables, or a part of `kubectl describe`.
pub fn starts_kubectl_output(line: &str) -> bool {
    let words = words(line);
    unsupported::is_heading(&words)
        || unsupported::is_describe(line, &words)
        || Row::parse(&words, None).is_some()
}

/// Tells whether a line is a heading or a row of a table that is read.
pub fn starts_table(line: &str) -> bool {
    let words = words(line);
    Heading::parse(&words).is_some() || Row::parse(&words, None).is_some()
}

/// Tells whether a line is output that a paste would read or name.
pub fn starts_output(line: &str) -> bool {
    starts_kubectl_output(line) || unsupported::hint(line, &words(line)).is_some()
}

/// Splits a line into words, without the marks of a quotation.
fn words(line: &str) -> Vec<&str> {
    line.split_whitespace()
        .skip_while(|word| word.bytes().all(|byte| byte == b'>'))
        .collect()
}

impl<'a> Paste<'a> {
    pub fn new(file: &'a File, default_namespace: Option<&'a str>) -> Self {
        Self {
            file,
            default_namespace,
            command: None,
            section: Section::Prose,
            tables: PastedTables::default(),
            unreadable_rows: Vec::new(),
            unsupported: Vec::new(),
        }
    }

    pub fn read_line(&mut self, number: u64, line: &str) {
        let words = words(line);
        let Some(first) = words.first() else {
            return;
        };
        let heading = match self.section {
            Section::Table(heading) => heading,
            _ => None,
        };
        if let Some(row) = Row::parse(&words, heading) {
            self.add_row(number, row, heading);
        } else if let Some(command) = Command::parse(&words) {
            self.start(Section::Prose);
            self.command = Some(command);
        } else if let Some(heading) = Heading::parse(&words) {
            self.start(Section::Table(Some(heading)));
        } else if unsupported::is_heading(&words) {
            self.start(Section::OtherTable);
            self.name_unsupported(number, unsupported::OTHER_TABLE);
        } else if let Some(hint) = unsupported::hint(line, &words) {
            self.interrupt();
            self.name_unsupported(number, hint);
        } else if matches!(*first, "apiVersion:" | "\"apiVersion\":") {
            // The caller hands over only the objects that it does not read itself.
            self.interrupt();
            self.name_unsupported(number, unsupported::OBJECT);
        } else if first.starts_with("```") || is_warning(line) {
            // These may stand between a command and its table.
            self.start(Section::Prose);
        } else {
            self.read_other_json(number, line.as_bytes());
            self.read_other_line(number, &words);
        }
    }

    /// Takes the start of some JSON that holds no Kubernetes object. Most such JSON has nothing to do with podsane.
    pub fn read_other_json(&mut self, number: u64, head: &[u8]) {
        if let Some(hint) = unsupported::hint_for_json(head) {
            self.name_unsupported(number, hint);
        }
    }

    /// Ends the current table and forgets its command, because something else follows.
    pub fn interrupt(&mut self) {
        self.start(Section::Prose);
        self.command = None;
    }

    fn start(&mut self, section: Section) {
        self.tables.close();
        self.section = section;
    }

    fn add_row(&mut self, number: u64, mut row: Row, heading: Option<Heading>) {
        if !row.is_useful() {
            let hint = match row.id.kind {
                RowKind::Node => unsupported::NARROW_NODES,
                _ => unsupported::NARROW_PODS,
            };
            self.section = Section::Table(heading);
            return self.name_unsupported(number, hint);
        }
        let command = self.command.as_ref();
        if row.id.kind != RowKind::Node && row.id.namespace.is_none() {
            let named = command.and_then(|command| command.namespace.as_deref());
            row.id.namespace = named.or(self.default_namespace).map(Into::into);
        }
        row.line = number;
        row.lists_all = command.is_some_and(|command| command.lists_all);
        self.section = Section::Table(heading);
        self.tables.add(row);
    }

    fn read_other_line(&mut self, number: u64, words: &[&str]) {
        match self.section {
            _ if words.iter().any(|word| word.contains('\u{1b}')) && words.len() > 2 => {
                self.name_unsupported(number, unsupported::COLOURED);
                self.tables.mark_shortened();
            }
            Section::OtherTable if is_name(words[0]) => {}
            Section::Table(_) if resembles_row(words) => {
                self.unreadable_rows.push(number);
                self.tables.mark_shortened();
            }
            // People write this where they have left rows out.
            Section::Table(_) if is_ellipsis(words[0]) => self.tables.mark_shortened(),
            _ => self.interrupt(),
        }
    }

    /// Each kind of output is named once, at its first line.
    fn name_unsupported(&mut self, number: u64, hint: &str) {
        let message = format!("not read: {hint}");
        if self
            .unsupported
            .iter()
            .all(|notice| notice.message != message)
        {
            self.unsupported
                .push(self.file.notice(Some(number), message));
        }
    }

    pub fn finish(mut self) -> Pasted {
        self.tables.close();
        let mut notes = Vec::new();
        if let [first, others @ ..] = &self.unreadable_rows[..] {
            let mut message =
                String::from("not read: a row that lacks a column, or whose address is no address");
            if !others.is_empty() {
                message += &format!(", and {} more like it", others.len());
            }
            notes.push(self.file.notice(Some(*first), message));
        }
        if let Some(line) = self.tables.superseded_line {
            let message = "not read: a later table shows the same objects at another time";
            notes.push(self.file.notice(Some(line), message));
        }
        let rows = self.tables.into_rows().map(|row| TableRow {
            shows: row.id.kind.api_kind(),
            object: fields::object(self.file, &row),
        });
        Pasted {
            rows: rows.collect(),
            notes,
            unsupported: self.unsupported,
        }
    }
}

/// kubectl prints its warnings between the command and the table.
fn is_warning(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '>']);
    line.starts_with(['W', 'E', 'I']) && is_console_message(line.as_bytes())
}

/// Tells whether a word is what people write in place of the lines that they have left out.
pub fn is_ellipsis(word: &str) -> bool {
    let inner = word.trim_matches(['[', ']', '(', ')', '<', '>']);
    let is_dots = inner.len() >= 3 && inner.chars().all(|c| matches!(c, '.' | '…'));
    is_dots || (inner != word && matches!(inner, "snip" | "omitted" | "truncated"))
}
