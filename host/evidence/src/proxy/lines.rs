//! Reads rules that come one on each line.

use podsane_objects::object::Notice;
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use podsane_objects::text::lines::for_each_line;

use crate::paste::starts_kubectl_output;

/// Hands each line to `read`. Returns a note if kubectl's output was pasted after the rules, since that is not read.
pub fn for_each_rule(
    file: &File,
    buffer: &mut PeekBuffer,
    mut read: impl FnMut(u64, &str) -> Result<(), Failure>,
) -> Result<Option<Notice>, Failure> {
    let mut note = None;
    for_each_line(buffer, |number, line| {
        let may_be_other = note.is_none() && !line.starts_with(['-', ':', '[']);
        if may_be_other && (starts_kubectl_output(line) || line.starts_with("apiVersion:")) {
            let message =
                "not read: kubectl's output after a node's rules; put it in a file of its own";
            note = Some(file.notice(Some(number), message));
        }
        // A coloured prompt does no harm, but a coloured rule would be read as another.
        if line.contains('\u{1b}') && (line.contains("KUBE-") || line.contains(" -w ")) {
            return Err(Failure::new(
                "a rule holds a terminal's colour codes; save the output without colour",
            ));
        }
        read(number, line)
    })?;
    Ok(note)
}
