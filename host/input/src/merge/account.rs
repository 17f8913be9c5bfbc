//! Accounts for every file: read, skipped or broken, and what the user must be told of that.

use std::path::PathBuf;
use std::sync::Arc;

use podsane_manifests::template::hint;
use podsane_manifests::{Role, Unread};
use podsane_objects::object::Notice;
use podsane_objects::text::file::{File, STDIN, is_data_name};

use crate::item::Skip;
use crate::walk::IGNORED;

#[derive(Default)]
pub struct Account {
    pub read: Vec<File>,
    pub skipped: Vec<(File, Skip)>,
    pub notes: Vec<Notice>,
    pub gaps: Vec<Notice>,
    pub problems: Vec<Notice>,
    /// Output that is not read. `place_unsupported` moves it to the notes or to the problems.
    pub unsupported: Vec<Notice>,
}

impl Account {
    pub fn add_problem(&mut self, problem: Notice) {
        // A broken archive fails the member that was being read, and then itself.
        let is_echo = |last: &Notice| {
            let below = last.location.as_ref().zip(problem.location.as_ref());
            let below =
                below.and_then(|(member, archive)| member.path.strip_prefix(&*archive.path));
            last.message == problem.message && below.is_some_and(|rest| rest.starts_with("!/"))
        };
        if !self.problems.last().is_some_and(is_echo) {
            self.problems.push(problem);
        }
    }

    /// Lists the files that may hold more objects than were read from them.
    pub fn unread(&self) -> Vec<(Arc<str>, Unread)> {
        let skipped = self.skipped.iter().filter_map(|(file, why)| match why {
            Skip::Template => Some((file.path.clone(), Unread::Template)),
            _ => is_gap(file, why).then(|| (file.path.clone(), Unread::Other)),
        });
        let partly_read = self
            .gaps
            .iter()
            .chain(&self.problems)
            .filter_map(|notice| notice.location.as_ref());
        skipped
            .chain(partly_read.map(|location| (location.path.clone(), Unread::Other)))
            .collect()
    }

    /// Takes back what was said of files that turn out to be part of a kustomization or a chart.
    pub fn revise(&mut self, role: impl Fn(&str) -> Option<Role>) {
        for notices in [&mut self.notes, &mut self.gaps, &mut self.problems] {
            notices.retain(|notice| {
                notice
                    .location
                    .as_ref()
                    .is_none_or(|location| role(&location.path).is_none())
            });
        }
        let read = std::mem::take(&mut self.read)
            .into_iter()
            .map(|file| (file, None));
        let skipped = std::mem::take(&mut self.skipped)
            .into_iter()
            .map(|(file, why)| (file, Some(why)));
        for (file, why) in read.chain(skipped) {
            match (role(&file.path), why) {
                (Some(Role::Configuration(reason)), _) => {
                    self.skipped.push((file, Skip::Unrelated(reason)))
                }
                (Some(Role::Rendered), _) | (None, None) => self.read.push(file),
                (None, Some(why)) => self.skipped.push((file, why)),
            }
        }
    }

    /// Output that is not read is a note if anything else was read, and otherwise the reason why the run fails.
    pub fn place_unsupported(&mut self, has_objects: bool) {
        let place = if has_objects {
            &mut self.notes
        } else {
            &mut self.problems
        };
        place.append(&mut self.unsupported);
    }

    pub fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
            || !self.problems.is_empty()
            || self.skipped.iter().any(|(file, why)| is_gap(file, why))
    }

    /// Gives one note for each cause, however many files it has.
    pub fn notes_on_skipped(&self, is_rendering: bool) -> Vec<Notice> {
        let note = |is_cause: fn(&File, &Skip) -> bool, advice: &str| {
            let mut files = self
                .skipped
                .iter()
                .filter(|(file, why)| is_cause(file, why));
            let (first, why) = files.next()?;
            let count = files.count();
            let message = match why {
                Skip::Unread(reason) | Skip::Unsupported(reason) if count == 0 => {
                    format!("not read: {reason}")
                }
                Skip::Unread(reason) | Skip::Unsupported(reason) => {
                    format!("not read: {reason}; -v lists {count} more that were not read")
                }
                _ if count == 0 => format!("not read: {}; {advice}", reason(why)),
                _ => format!("not read: {}, like {count} more; {advice}", reason(why)),
            };
            Some(first.notice(None, message))
        };
        let notes = [
            note(|_, why| matches!(why, Skip::Template), hint(is_rendering)),
            note(
                |_, why| matches!(why, Skip::ClusterState),
                "--manifests-only leaves that out",
            ),
            note(
                |_, why| matches!(why, Skip::Ignored),
                "name a path to read it",
            ),
            note(
                |file, why| matches!(why, Skip::Unread(_)) && is_gap(file, why),
                "",
            ),
            note(|_, why| matches!(why, Skip::Unsupported(_)), ""),
        ];
        notes.into_iter().flatten().collect()
    }

    pub fn skipped_with_reasons(&self) -> Vec<Notice> {
        self.skipped
            .iter()
            .map(|(file, why)| file.notice(None, reason(why)))
            .collect()
    }

    pub fn nothing_found(&self, arguments: &[PathBuf], is_rendering: bool) -> Notice {
        let name = |path: &PathBuf| {
            if path.as_os_str() == "-" {
                STDIN.into()
            } else {
                path.display().to_string()
            }
        };
        let names = arguments.iter().map(name).collect::<Vec<_>>().join(", ");
        let listed = if self.skipped.is_empty() {
            ""
        } else {
            "-v lists what was skipped, and "
        };
        let mut message =
            format!("no Kubernetes object in {names}; {listed}--allow-empty accepts that");
        if self
            .skipped
            .iter()
            .any(|(_, why)| matches!(why, Skip::Template))
        {
            message += &format!("; for its unrendered templates, {}", hint(is_rendering));
        }
        Notice::new(message)
    }
}

fn is_gap(file: &File, why: &Skip) -> bool {
    match why {
        Skip::Unrelated(_) | Skip::Unsupported(_) | Skip::ClusterState => false,
        Skip::Unread(_) | Skip::Template => is_data_name(file.name()),
        Skip::Ignored => true,
    }
}

fn reason(why: &Skip) -> &str {
    match why {
        Skip::Unrelated(reason) => reason,
        Skip::Unread(reason) | Skip::Unsupported(reason) => reason,
        Skip::Template => "an unrendered template",
        Skip::Ignored => IGNORED,
        Skip::ClusterState => "a cluster's state",
    }
}
