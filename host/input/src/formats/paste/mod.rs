//! Pasted terminal output. Whole objects in it go to the reader of objects, and all other lines to `podsane_evidence`.

mod block;

use podsane_evidence::paste::{Paste, starts_output, starts_table};
use podsane_objects::text::buffer::{HEAD, PeekBuffer};
use podsane_objects::text::console::{LOGS_START, is_prompt};
use podsane_objects::text::file::is_json_or_yaml_name;
use podsane_objects::text::lines::peek_line;
use podsane_objects::text::sniff::{first_content, lines, resembles_objects};

use self::block::{Block, BlockStart};
use super::format::{Text, TextFormat};
use super::kubernetes;
use crate::item::{Item, Sink, Skip};

pub const FORMAT: TextFormat = TextFormat { recognises, read };

fn recognises(text: &Text) -> bool {
    let head = text.head();
    let is_output =
        |line: &[u8]| starts_output(&String::from_utf8_lossy(&line[..line.len().min(1024)]));
    // In a folder a file must start with its output, or the examples in every README would count.
    if !text.file.is_named() {
        return is_output(first_content(head));
    }
    if !resembles_objects(head) {
        return lines(head).any(is_output);
    }
    // Objects may quote any output in their strings, and a dump may do so in its containers' logs. Only a line outside
    // those, and no deeper than the objects themselves, cannot be a part of them.
    let first = first_content(head);
    let starts_as_prose = first
        .trim_ascii_start()
        .first()
        .is_some_and(u8::is_ascii_uppercase);
    let is_outside_objects = |line: &&[u8]| {
        let is_shallow = starts_as_prose || indentation(line) <= indentation(first);
        is_shallow && !matches!(line.trim_ascii_start(), [b'#' | b'-', ..])
    };
    let outside_logs = lines(head).take_while(|line| !line.starts_with(LOGS_START));
    let mut follows_content = false;
    outside_logs.filter(is_outside_objects).any(|line| {
        let is_command = is_prompt(line);
        let is_between = is_command && follows_content;
        follows_content |= !is_command && !line.trim_ascii().is_empty();
        is_between || line.trim_ascii_start().starts_with(b"```") || is_output(line)
    })
}

fn indentation(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

fn read(mut text: Text, sink: &mut dyn Sink) {
    let file = text.file;
    let mut paste = Paste::new(file, text.options.namespace);
    let mut has_objects = false;
    // Bundles hold the output of `kubectl describe`, which prints the manifests in a ConfigMap as if they were objects.
    let reads_objects =
        file.is_named() || starts_table(&String::from_utf8_lossy(first_content(text.head())));
    loop {
        let number = text.buffer.line();
        let Some(line) = peek_line(text.buffer) else {
            break;
        };
        if let Some(start) = BlockStart::of(line).filter(|_| reads_objects) {
            paste.interrupt();
            has_objects |= read_block(&mut text, start, &mut paste, sink);
        } else {
            paste.read_line(number, String::from_utf8_lossy(line).trim());
            text.buffer.skip_line();
        }
    }
    // Rows may be missing from a table that a broken stream has cut.
    if let Err(failure) = text.buffer.check() {
        return sink.fail(file, failure);
    }

    let pasted = paste.finish();
    let is_read = has_objects || !pasted.rows.is_empty();
    for row in pasted.rows {
        sink.put(Item::TableRow(Box::new(row)));
    }
    for note in pasted.notes {
        sink.put(Item::Note(note));
    }
    if is_read || file.is_named() {
        for notice in pasted.unsupported {
            sink.put(Item::Unsupported(notice));
        }
    } else if let Some(first) = pasted.unsupported.into_iter().next() {
        // A folder may hold many such files, and they then share one note.
        let what = first.message.trim_start_matches("not read: ").to_owned();
        let why = if is_json_or_yaml_name(file.name()) {
            Skip::Unread(what)
        } else {
            Skip::Unsupported(what)
        };
        return sink.skip(file, why);
    }
    if is_read {
        sink.put(Item::FileRead(file.clone()));
    } else {
        sink.skip(
            file,
            Skip::Unrelated("terminal output with no object or row"),
        );
    }
}

/// Reads the YAML or JSON that starts on the current line. Tells whether it was about Kubernetes.
fn read_block(text: &mut Text, start: BlockStart, paste: &mut Paste, sink: &mut dyn Sink) -> bool {
    let line = text.buffer.line();
    let mut block = Block::new(text.buffer, start);
    let part = Text {
        file: text.file,
        buffer: &mut PeekBuffer::from_line(&mut block, line),
        options: text.options,
        masks: text.masks,
    };
    part.buffer.peek(HEAD);
    let head = part.head().to_vec();
    let has_objects = kubernetes::read_part(part, sink);
    block.skip_rest();
    // Any program may have printed JSON, but YAML starts a block only with a key of Kubernetes.
    if !has_objects && start.is_json {
        paste.read_other_json(line, &head);
    } else if !has_objects {
        let message = "not read: YAML that is not a whole object; use `kubectl get -o yaml`";
        sink.put(Item::Unsupported(text.file.notice(Some(line), message)));
    }
    has_objects
}
