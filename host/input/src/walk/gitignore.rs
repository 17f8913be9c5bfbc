//! The `.gitignore` rules that reach a folder.
//!
//! The `ignore` crate's walker does not say what it leaves out, and that must be reported. So only its matcher is used.

use std::path::Path;
use std::rc::Rc;

use ignore::gitignore::Gitignore;

/// A folder's `.gitignore`, with those above it.
pub struct Ignores {
    own: Gitignore,
    above: Option<Rc<Ignores>>,
}

impl Ignores {
    /// The rules inside `folder`, given those that reach it. None outside a repository.
    pub fn within(folder: &Path, above: Option<Rc<Self>>) -> Option<Rc<Self>> {
        let is_root = folder.join(".git").exists();
        if !is_root && (above.is_none() || !folder.join(".gitignore").is_file()) {
            return above;
        }
        // Git too passes over the lines that it cannot read.
        let (own, _) = Gitignore::new(folder.join(".gitignore"));
        Some(Rc::new(Self {
            own,
            above: above.filter(|_| !is_root),
        }))
    }

    /// The rules that reach a named folder. One that is itself ignored is no part of the repository.
    pub fn reaching(folder: &Path) -> Option<Rc<Self>> {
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
    pub fn of_named(folder: &Path) -> Option<Rc<Self>> {
        let no_rules = || {
            Rc::new(Self {
                own: Gitignore::empty(),
                above: None,
            })
        };
        Self::reaching(folder).or_else(|| folder.join(".gitignore").is_file().then(no_rules))
    }

    pub fn hides(&self, path: &Path, is_folder: bool) -> bool {
        std::iter::successors(Some(self), |rules| rules.above.as_deref())
            .map(|rules| rules.own.matched(path, is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}
