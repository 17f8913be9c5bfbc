//! Notices when files change. It polls, since a mounted Secret or ConfigMap changes by swapping a link to a
//! folder above the file, which a watch on the file would miss.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::sleep;

const POLL: Duration = Duration::from_millis(500);

/// The inode, size and change time, or None for a file that is missing.
type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(Default)]
pub struct WatchedFiles(Vec<(PathBuf, Stamp)>);

impl WatchedFiles {
    /// Call this before reading the files, so that a change during the read is not lost.
    pub fn add(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.0
            .extend(paths.into_iter().map(|path| (path.clone(), stamp(&path))));
    }

    /// Returns once a file has changed and then stayed the same for a while, as a half-written one does not.
    pub async fn changed(&self) {
        let read: Vec<_> = self.0.iter().map(|(_, stamp)| *stamp).collect();
        let mut last = read.clone();
        loop {
            sleep(POLL).await;
            let now: Vec<_> = self.0.iter().map(|(path, _)| stamp(path)).collect();
            if now == last && now != read {
                return;
            }
            last = now;
        }
    }
}

fn stamp(path: &PathBuf) -> Stamp {
    fs::metadata(path)
        .ok()
        .map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
