//! Sorts any number of writes in bounded memory.
//!
//! Sorted runs go to a temporary file, and are merged when they are read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write as _};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use tempfile::SpooledTempFile;

use super::record::{self, RecordTables};
use crate::write::Write;

/// A recording with less than this of masked objects never touches the disk.
const RUN_BYTES: usize = 4 << 20;
/// A log is nearly in order, so few runs are open at a time.
const BUFFER_BYTES: usize = 64 << 10;

type Key = i128;

pub struct Spool {
    pending: Vec<u8>,
    records: Vec<(Key, Range<usize>)>,
    run_bytes: usize,
    file: SpooledTempFile,
    /// The first key of each run, and its place in the file.
    runs: Vec<(Key, Range<u64>)>,
    tables: RecordTables,
}

impl Default for Spool {
    fn default() -> Self {
        Self::new(RUN_BYTES)
    }
}

impl Spool {
    fn new(run_bytes: usize) -> Self {
        Self {
            pending: Vec::new(),
            records: Vec::new(),
            run_bytes,
            file: SpooledTempFile::new(run_bytes),
            runs: Vec::new(),
            tables: RecordTables::default(),
        }
    }

    /// Records with equal keys keep their order.
    pub fn push(&mut self, key: Key, write: &Write) -> io::Result<()> {
        let start = self.pending.len();
        record::encode(write, &mut self.tables, &mut self.pending);
        self.records.push((key, start..self.pending.len()));
        if self.pending.len() >= self.run_bytes {
            self.end_run()
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self) -> io::Result<Arc<Sorted>> {
        self.end_run()?;
        Ok(Arc::new(Sorted {
            file: Mutex::new(self.file),
            runs: self.runs,
            tables: self.tables,
        }))
    }

    fn end_run(&mut self) -> io::Result<()> {
        self.records.sort_by_key(|(key, _)| *key);
        let Some(&(first_key, _)) = self.records.first() else {
            return Ok(());
        };
        let start = self.file.stream_position()?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, &mut self.file);
        for (key, range) in self.records.drain(..) {
            out.write_all(&key.to_be_bytes())?;
            out.write_all(&range.len().to_be_bytes())?;
            out.write_all(&self.pending[range])?;
        }
        self.runs.push((first_key, start..out.stream_position()?));
        self.pending.clear();
        Ok(())
    }
}

pub struct Sorted {
    file: Mutex<SpooledTempFile>,
    runs: Vec<(Key, Range<u64>)>,
    tables: RecordTables,
}

impl Sorted {
    pub fn read(self: &Arc<Self>) -> Reader {
        let next = self
            .runs
            .iter()
            .enumerate()
            .map(|(run, (key, _))| Reverse((*key, run)))
            .collect();
        Reader {
            sorted: self.clone(),
            next,
            open: HashMap::default(),
        }
    }
}

/// Gives the records in the order of their keys.
pub struct Reader {
    sorted: Arc<Sorted>,
    /// The next key of each run that has one.
    next: BinaryHeap<Reverse<(Key, usize)>>,
    /// The runs that have been started. Each is positioned just after its next key.
    open: HashMap<usize, BufReader<Run>>,
}

impl Reader {
    pub fn next(&mut self) -> io::Result<Option<Write>> {
        let Some(Reverse((_, number))) = self.next.pop() else {
            return Ok(None);
        };
        let run = self.open.entry(number).or_insert_with(|| {
            let Range { start, end } = self.sorted.runs[number].1;
            let left = start + size_of::<Key>() as u64..end;
            BufReader::with_capacity(
                BUFFER_BYTES,
                Run {
                    sorted: self.sorted.clone(),
                    left,
                },
            )
        });
        let length = usize::from_be_bytes(read_array(run)?);
        let write = if let Some(bytes) = run.buffer().get(..length) {
            let write = record::decode(bytes, &self.sorted.tables);
            run.consume(length);
            write
        } else {
            let mut bytes = vec![0; length];
            run.read_exact(&mut bytes)?;
            record::decode(&bytes, &self.sorted.tables)
        };
        if run.buffer().is_empty() && run.get_ref().left.is_empty() {
            self.open.remove(&number);
        } else {
            self.next
                .push(Reverse((Key::from_be_bytes(read_array(run)?), number)));
        }
        Ok(Some(write))
    }
}

fn read_array<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

struct Run {
    sorted: Arc<Sorted>,
    left: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let mut file = self
            .sorted
            .file
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.left.start))?;
        let length = (&mut *file)
            .take(self.left.end - self.left.start)
            .read(target)?;
        self.left.start += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use podsane_objects::history::Author;
    use podsane_objects::kind::GroupKind;
    use podsane_objects::object::{Location, Object, ObjectKey};

    use super::*;
    use crate::write::{Action, WriteSource};

    #[test]
    fn many_runs_on_disk_give_what_a_stable_sort_gives() {
        let actions = [
            Action::Put,
            Action::PutStatus,
            Action::PutMetadata { is_gone: true },
            Action::SetSpec,
            Action::Remove,
            Action::Delete {
                grace_seconds: None,
            },
            Action::Delete {
                grace_seconds: Some(-1),
            },
            Action::Unseen { is_delete: true },
            Action::Listed {
                since: Timestamp::MAX,
                count: 7,
            },
        ];
        let write = |number: usize| Write {
            object: Object {
                key: ObjectKey {
                    kind: Arc::new(GroupKind::new("", ["Pod", "Node"][number % 2])),
                    namespace: "é".repeat(number % 3).into(),
                    name: number.to_string().into(),
                },
                uid: number.is_multiple_of(5).then(|| "uid".into()),
                resource_version: (number as u64).checked_sub(9),
                json: vec![b'x'; number % 70].into(),
                location: (number > 3).then(|| Location {
                    path: format!("{}", number / 99).into(),
                    line: Some(1),
                }),
                field_lines: Box::default(),
                unit: None,
            },
            action: actions[number % actions.len()],
            source: WriteSource::ALL[number % 4],
            time: Timestamp::new(number as i64 - 50, 0)
                .unwrap()
                .min(Timestamp::new(400, 999).unwrap()),
            author: number.is_multiple_of(3).then(|| {
                Arc::new(Author {
                    user: "release-bot".into(),
                    impersonator: number.is_multiple_of(2).then(|| "admin".into()),
                })
            }),
        };
        let shown = |write: Write| {
            format!(
                "{:?}",
                (
                    write.object,
                    write.action,
                    write.source,
                    write.time,
                    write.author
                )
            )
        };
        let key = |number: &usize| (number * 7919 % 101) as Key - 50;

        let mut numbers: Vec<_> = (0..1000).collect();
        let mut spool = Spool::new(4096);
        numbers
            .iter()
            .for_each(|number| spool.push(key(number), &write(*number)).unwrap());
        assert!(spool.file.is_rolled() && spool.runs.len() > 20);
        let mut reader = spool.finish().unwrap().read();
        numbers.sort_by_key(key);
        let read: Vec<_> = std::iter::from_fn(|| reader.next().unwrap())
            .map(shown)
            .collect();
        assert_eq!(
            read,
            numbers
                .into_iter()
                .map(write)
                .map(shown)
                .collect::<Vec<_>>()
        );
    }
}
