//! Finds and opens the files behind a path on the command line. The walker of the `ignore` crate is not used, because
//! it does not say what it leaves out.

mod gitignore;
mod listed;

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use podsane_manifests::real;
use podsane_objects::text::file::{File, Reached, STDIN};

use self::gitignore::Ignores;
use self::listed::data_files;
pub use self::listed::{IGNORED, ListedFiles};
use crate::exclude::EXCLUDED;
use crate::item::{Sink, Skip};
use crate::options::ReadOptions;

type Next<'n> = &'n mut dyn FnMut(&File, &mut dyn Read, &mut dyn Sink);

/// Hands each file to `next`, in the order of their names.
pub fn walk(argument: &Path, options: &ReadOptions, sink: &mut dyn Sink, next: Next) {
    if argument.as_os_str() == "-" {
        // A larger pipe means fewer turns between the writer and this reader. It may be no pipe.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(io::stdin(), 1 << 20);
        return next(
            &File::new(STDIN, Reached::Piped),
            &mut io::stdin().lock(),
            sink,
        );
    }
    let real = real(argument);
    let is_folder = argument.is_dir();
    let reached = if is_folder || argument.is_file() {
        Reached::Named
    } else {
        Reached::Piped
    };
    let file = File::new(argument.to_string_lossy(), reached);
    let mut walk = Walk {
        argument,
        options,
        sink,
        next,
        queue: VecDeque::new(),
    };
    if walk.is_excluded(argument, &real, is_folder) {
        walk.sink.skip(&file, Skip::Unrelated(EXCLUDED));
    } else if is_folder {
        walk.tree(Folder {
            shown: argument.into(),
            ignores: Ignores::of_named(&real),
            real,
        });
    } else {
        walk.open(&file, argument);
    }
}

struct Folder {
    shown: PathBuf,
    real: PathBuf,
    ignores: Option<Rc<Ignores>>,
}

struct Walk<'w> {
    argument: &'w Path,
    options: &'w ReadOptions<'w>,
    sink: &'w mut dyn Sink,
    next: Next<'w>,
    /// Links go to the back, so that a file is met by its own path first.
    queue: VecDeque<Folder>,
}

impl Walk<'_> {
    fn found(&self, path: &Path) -> File {
        let shown = |path: &Path| {
            path.strip_prefix(".")
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned()
        };
        File {
            argument_length: shown(self.argument).len(),
            ..File::new(shown(path), Reached::Found)
        }
    }

    /// A pattern with a slash may start at the repository's root, or at the named folder.
    fn is_excluded(&self, shown: &Path, real: &Path, is_folder: bool) -> bool {
        let ReadOptions {
            excludes,
            repository,
            ..
        } = self.options;
        !excludes.is_empty()
            && (excludes.matches(Path::new(&repository.name(real)), is_folder)
                || shown
                    .strip_prefix(self.argument)
                    .is_ok_and(|below| excludes.matches(below, is_folder))
                || shown.file_name().is_some_and(|name| {
                    shown == self.argument && excludes.matches(Path::new(name), is_folder)
                }))
    }

    fn open(&mut self, file: &File, path: &Path) {
        match fs::File::open(path) {
            Ok(mut opened) => (self.next)(file, &mut opened, self.sink),
            Err(error) => self.sink.fail(file, error.into()),
        }
    }

    fn tree(&mut self, root: Folder) {
        // A link to a folder above the root would lead to all that lies beside it.
        let mut visited: HashSet<PathBuf> = root.real.ancestors().skip(1).map(Into::into).collect();
        self.queue.push_back(root);
        while let Some(folder) = self.queue.pop_front() {
            let file = self.found(&folder.shown);
            if !visited.insert(folder.real.clone()) {
                self.sink.skip(
                    &file,
                    Skip::Unrelated("a link to a folder that is read already, or lies above"),
                );
            } else if let Err(error) = self.folder(folder) {
                self.sink.fail(&file, error.into());
            }
        }
    }

    fn folder(&mut self, folder: Folder) -> io::Result<()> {
        let ignores = Ignores::within(&folder.real, folder.ignores);
        let mut entries = fs::read_dir(&folder.shown)?
            .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
            .collect::<io::Result<Vec<_>>>()?;
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        let mut inner_folders = Vec::new();
        for (name, own_type) in entries.into_iter().filter(|(name, _)| name != ".git") {
            let shown = folder.shown.join(&name);
            let real = folder.real.join(&name);
            let file = self.found(&shown);
            let target = if own_type.is_symlink() {
                real.metadata().map(|to| to.file_type())
            } else {
                Ok(own_type)
            };
            match target {
                _ if self.is_excluded(
                    &shown,
                    &real,
                    target.as_ref().is_ok_and(fs::FileType::is_dir),
                ) =>
                {
                    self.sink.skip(&file, Skip::Unrelated(EXCLUDED));
                }
                Err(_) => self.sink.refuse(&file, "a link that leads nowhere"),
                Ok(target)
                    if ignores
                        .as_ref()
                        .is_some_and(|rules| rules.hides(&real, target.is_dir())) =>
                {
                    let why = if data_files(&real).next().is_some() {
                        Skip::Ignored
                    } else {
                        Skip::Unrelated(IGNORED)
                    };
                    self.sink.skip(&file, why);
                }
                Ok(target) if target.is_file() => self.open(&file, &shown),
                Ok(target) if !target.is_dir() => self.sink.refuse(&file, "not a regular file"),
                Ok(_) if own_type.is_dir() => inner_folders.push(Folder {
                    shown,
                    real,
                    ignores: ignores.clone(),
                }),
                Ok(_) => {
                    let real = real.canonicalize()?;
                    self.queue.push_back(Folder {
                        shown,
                        ignores: Ignores::reaching(&real),
                        real,
                    });
                }
            }
        }
        inner_folders
            .into_iter()
            .rev()
            .for_each(|inner| self.queue.push_front(inner));
        Ok(())
    }
}
