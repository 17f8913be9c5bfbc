//! Finds the files behind a path on the command line.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use ignore::gitignore::Gitignore;

use super::reader::{File, Reader, STDIN};
use super::sniff;

/// A folder's `.gitignore`, with those above it.
struct Ignores {
    own: Gitignore,
    above: Option<Rc<Ignores>>,
}

impl Ignores {
    /// The rules inside `folder`, given those that reach it. None outside a repository.
    fn within(folder: &Path, above: Option<Rc<Self>>) -> Option<Rc<Self>> {
        let is_root = folder.join(".git").exists();
        if !is_root && (above.is_none() || !folder.join(".gitignore").is_file()) {
            return above;
        }
        // Git too passes over the lines that it cannot read.
        let (own, _) = Gitignore::new(folder.join(".gitignore"));
        Some(Rc::new(Self { own, above: above.filter(|_| !is_root) }))
    }

    /// The rules that reach a named folder. One that is itself ignored is no part of the repository.
    fn reaching(folder: &Path) -> Option<Rc<Self>> {
        let mut rules: Option<Rc<Self>> = None;
        for step in folder.ancestors().collect::<Vec<_>>().into_iter().rev() {
            rules = rules.filter(|rules| !rules.hides(step, true));
            if step != folder {
                rules = Self::within(step, rules);
            }
        }
        rules
    }

    /// A folder with a `.gitignore` is a repository even without `.git`, as in an export or a build context.
    fn of_named(folder: &Path) -> Option<Rc<Self>> {
        let no_rules = || Rc::new(Self { own: Gitignore::empty(), above: None });
        Self::reaching(folder).or_else(|| folder.join(".gitignore").is_file().then(no_rules))
    }

    fn hides(&self, path: &Path, is_folder: bool) -> bool {
        std::iter::successors(Some(self), |rules| rules.above.as_deref())
            .map(|rules| rules.own.matched(path, is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

struct Folder {
    shown: PathBuf,
    real: PathBuf,
    ignores: Option<Rc<Ignores>>,
}

#[derive(Default)]
struct Walk {
    /// Links go to the back, so that a file is met by its own path first.
    queue: VecDeque<Folder>,
    ignored_data: Vec<File>,
}

fn found(path: &Path) -> File {
    File { path: path.strip_prefix(".").unwrap_or(path).to_string_lossy().into(), is_named: false }
}

impl Reader<'_> {
    pub fn read_path(&mut self, path: &Path) {
        let file = File { path: path.to_string_lossy().into(), is_named: true };
        self.named = found(path).path;
        if path.as_os_str() == "-" {
            // A larger pipe means fewer turns between the writer and this reader. It may be no pipe.
            #[cfg(target_os = "linux")]
            let _ = rustix::pipe::fcntl_setpipe_size(io::stdin(), 1 << 20);
            self.read_stream(&File { path: STDIN.into(), ..file }, &mut io::stdin().lock());
        } else if !path.is_dir() {
            self.read_file(&file, path);
        } else {
            match path.canonicalize() {
                Ok(real) => self.walk(Folder { shown: path.into(), ignores: Ignores::of_named(&real), real }),
                Err(error) => self.fail(&file, error.into()),
            }
        }
    }

    fn read_file(&mut self, file: &File, path: &Path) {
        match fs::File::open(path) {
            Ok(mut opened) => self.read_stream(file, &mut opened),
            Err(error) => self.fail(file, error.into()),
        }
    }

    fn walk(&mut self, root: Folder) {
        // A link to a folder above the root would lead to all that lies beside it.
        let mut visited: HashSet<PathBuf> = root.real.ancestors().skip(1).map(Into::into).collect();
        let mut walk = Walk { queue: [root].into(), ..Walk::default() };
        while let Some(folder) = walk.queue.pop_front() {
            let file = found(&folder.shown);
            if !visited.insert(folder.real.clone()) {
                self.skip(&file, "a link to a folder that is read already, or lies above");
            } else if let Err(error) = self.read_folder(folder, &mut walk) {
                self.fail(&file, error.into());
            }
        }
        if let [first, others @ ..] = &walk.ignored_data[..] {
            let others = if others.is_empty() { String::new() } else { format!(", as are {} more", others.len()) };
            self.input
                .notes
                .push(first.notice(None, format!("left out by .gitignore{others}; name a path to read it")));
            self.has_gaps = true;
        }
    }

    fn read_folder(&mut self, folder: Folder, walk: &mut Walk) -> io::Result<()> {
        let ignores = Ignores::within(&folder.real, folder.ignores);
        let mut entries = fs::read_dir(&folder.shown)?
            .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
            .collect::<io::Result<Vec<_>>>()?;
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        let mut inner_folders = Vec::new();
        for (name, own_type) in entries.into_iter().filter(|(name, _)| name != ".git") {
            let (shown, real) = (folder.shown.join(&name), folder.real.join(&name));
            let file = found(&shown);
            let target = if own_type.is_symlink() { real.metadata().map(|to| to.file_type()) } else { Ok(own_type) };
            match target {
                Err(_) => self.skip(&file, "a link that leads nowhere"),
                Ok(target) if ignores.as_ref().is_some_and(|rules| rules.hides(&real, target.is_dir())) => {
                    self.skip(&file, "left out by .gitignore");
                    if target.is_file() && sniff::has_data_extension(file.name()) {
                        walk.ignored_data.push(file);
                    }
                }
                Ok(target) if target.is_file() => self.read_file(&file, &shown),
                Ok(target) if !target.is_dir() => self.skip(&file, "not a regular file"),
                Ok(_) if own_type.is_dir() => inner_folders.push(Folder { shown, real, ignores: ignores.clone() }),
                Ok(_) => {
                    let real = real.canonicalize()?;
                    walk.queue.push_back(Folder { shown, ignores: Ignores::reaching(&real), real });
                }
            }
        }
        inner_folders.into_iter().rev().for_each(|inner| walk.queue.push_front(inner));
        Ok(())
    }
}
