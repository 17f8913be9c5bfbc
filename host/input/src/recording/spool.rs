//! Sorts any number of writes in bounded memory: sorted runs go to a temporary file, and are merged when read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write as _};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::{Buf, BufMut};
use foldhash::HashMap;
use k8s_openapi::jiff::Timestamp;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Location, Object, ObjectKey};
use tempfile::SpooledTempFile;

use super::write::{Action, Source, Write};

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
    kinds: Table<Arc<GroupKind>>,
    paths: Table<Arc<str>>,
}

impl Default for Spool {
    fn default() -> Self {
        Self::new(RUN_BYTES)
    }
}

impl Spool {
    fn new(run_bytes: usize) -> Self {
        let (pending, records, runs, kinds, paths) = Default::default();
        Self { pending, records, run_bytes, file: SpooledTempFile::new(run_bytes), runs, kinds, paths }
    }

    /// Writes with equal keys keep their order.
    pub fn push(&mut self, key: Key, write: &Write) -> io::Result<()> {
        let start = self.pending.len();
        self.encode(write);
        self.records.push((key, start..self.pending.len()));
        if self.pending.len() >= self.run_bytes { self.end_run() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<Arc<Sorted>> {
        self.end_run()?;
        let Self { file, runs, kinds, paths, .. } = self;
        Ok(Arc::new(Sorted { file: Mutex::new(file), runs, kinds: kinds.values, paths: paths.values }))
    }

    fn end_run(&mut self) -> io::Result<()> {
        self.records.sort_by_key(|(key, _)| *key);
        let Some(&(first_key, _)) = self.records.first() else { return Ok(()) };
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

    fn encode(&mut self, Write { object, action, source, time }: &Write) {
        let out = &mut self.pending;
        let (tag, number, since) = match *action {
            Action::Put => (0, None, None),
            Action::PutMetadata { is_gone } => (1, Some(is_gone.into()), None),
            Action::SetSpec => (2, None, None),
            Action::Remove => (3, None, None),
            Action::Delete { grace_seconds } => (4, grace_seconds.map(i64::cast_unsigned), None),
            Action::Unseen { is_delete } => (5, Some(is_delete.into()), None),
            Action::Listed { since, count } => (6, Some(count), Some(since)),
        };
        out.put_slice(&[tag, *source as u8]);
        for time in [*time, since.unwrap_or_default()] {
            out.put_i64(time.as_second());
            out.put_i32(time.subsec_nanosecond());
        }
        let (kind, place) = (Some(self.kinds.number(&object.key.kind)), object.location.as_ref());
        let path = place.map(|place| self.paths.number(&place.path));
        for number in [number, object.resource_version, kind, path, place.and_then(|place| place.line)] {
            out.put_u8(number.is_some().into());
            out.put_u64(number.unwrap_or(0));
        }
        for text in [&*object.key.namespace, &*object.key.name, object.uid.as_deref().unwrap_or_default()] {
            out.put_u64(text.len() as u64);
            out.put_slice(text.as_bytes());
        }
        object.json.append_to(out);
    }
}

/// Numbers the few values that many writes share.
struct Table<T> {
    values: Vec<T>,
    numbers: HashMap<T, u64>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn number(&mut self, value: &T) -> u64 {
        *self.numbers.entry(value.clone()).or_insert_with(|| {
            self.values.push(value.clone());
            self.values.len() as u64 - 1
        })
    }
}

pub struct Sorted {
    file: Mutex<SpooledTempFile>,
    runs: Vec<(Key, Range<u64>)>,
    kinds: Vec<Arc<GroupKind>>,
    paths: Vec<Arc<str>>,
}

impl Sorted {
    pub fn read(self: &Arc<Self>) -> Reader {
        let next = self.runs.iter().enumerate().map(|(run, (key, _))| Reverse((*key, run))).collect();
        Reader { sorted: self.clone(), next, open: HashMap::default(), record: Vec::new() }
    }

    /// The bytes are those that `encode` wrote.
    fn decode(&self, mut bytes: &[u8]) -> Write {
        let (tag, source) = (bytes.get_u8(), Source::ALL[usize::from(bytes.get_u8())]);
        let [time, since] = [(); 2].map(|()| Timestamp::new(bytes.get_i64(), bytes.get_i32()).unwrap_or_default());
        let [number, resource_version, kind, path, line] =
            [(); 5].map(|()| (bytes.get_u8() == 1).then_some(bytes.get_u64()));
        let [namespace, name, uid] = [(); 3].map(|()| {
            let length = bytes.get_u64() as usize;
            let text = Box::<str>::from(str::from_utf8(&bytes[..length]).unwrap_or_default());
            bytes.advance(length);
            text
        });
        let action = match tag {
            0 => Action::Put,
            1 => Action::PutMetadata { is_gone: number == Some(1) },
            2 => Action::SetSpec,
            3 => Action::Remove,
            4 => Action::Delete { grace_seconds: number.map(u64::cast_signed) },
            5 => Action::Unseen { is_delete: number == Some(1) },
            _ => Action::Listed { since, count: number.unwrap_or(0) },
        };
        let object = Object {
            key: ObjectKey { kind: self.kinds[kind.unwrap_or(0) as usize].clone(), namespace, name },
            uid: Some(uid).filter(|uid| !uid.is_empty()),
            resource_version,
            json: bytes.into(),
            location: path.map(|path| Location { path: self.paths[path as usize].clone(), line }),
            field_lines: Box::default(),
            unit: None,
        };
        Write { object, action, source, time }
    }
}

/// Gives the writes in the order of their keys.
pub struct Reader {
    sorted: Arc<Sorted>,
    /// The next key of each run that has one.
    next: BinaryHeap<Reverse<(Key, usize)>>,
    /// Each stands just behind its next key.
    open: HashMap<usize, BufReader<Run>>,
    record: Vec<u8>,
}

impl Reader {
    pub fn next(&mut self) -> io::Result<Option<Write>> {
        let Some(Reverse((_, number))) = self.next.pop() else { return Ok(None) };
        let run = self.open.entry(number).or_insert_with(|| {
            let Range { start, end } = self.sorted.runs[number].1;
            let left = start + size_of::<Key>() as u64..end;
            BufReader::with_capacity(BUFFER_BYTES, Run { sorted: self.sorted.clone(), left })
        });
        self.record.resize(usize::from_be_bytes(read_array(run)?), 0);
        run.read_exact(&mut self.record)?;
        if run.buffer().is_empty() && run.get_ref().left.is_empty() {
            self.open.remove(&number);
        } else {
            self.next.push(Reverse((Key::from_be_bytes(read_array(run)?), number)));
        }
        Ok(Some(self.sorted.decode(&self.record)))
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
        let mut file = self.sorted.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.left.start))?;
        let length = (&mut *file).take(self.left.end - self.left.start).read(target)?;
        self.left.start += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_runs_on_disk_give_what_a_stable_sort_gives() {
        let actions = [
            Action::Put,
            Action::PutMetadata { is_gone: true },
            Action::SetSpec,
            Action::Remove,
            Action::Delete { grace_seconds: None },
            Action::Delete { grace_seconds: Some(-1) },
            Action::Unseen { is_delete: true },
            Action::Listed { since: Timestamp::MAX, count: 7 },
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
                location: (number > 3).then(|| Location { path: format!("{}", number / 99).into(), line: Some(1) }),
                field_lines: Box::default(),
                unit: None,
            },
            action: actions[number % actions.len()],
            source: Source::ALL[number % 4],
            time: Timestamp::new(number as i64 - 50, 0).unwrap().min(Timestamp::new(400, 999).unwrap()),
        };
        let shown = |write: Write| format!("{:?}", (write.object, write.action, write.source, write.time));
        let key = |number: &usize| (number * 7919 % 101) as Key - 50;

        let (mut numbers, mut spool): (Vec<_>, _) = ((0..1000).collect(), Spool::new(4096));
        numbers.iter().for_each(|number| spool.push(key(number), &write(*number)).unwrap());
        assert!(spool.file.is_rolled() && spool.runs.len() > 20);
        let mut reader = spool.finish().unwrap().read();
        numbers.sort_by_key(key);
        let read: Vec<_> = std::iter::from_fn(|| reader.next().unwrap()).map(shown).collect();
        assert_eq!(read, numbers.into_iter().map(write).map(shown).collect::<Vec<_>>());
    }
}
