//! A sketch for each key, in one file.

use std::collections::HashMap;
use std::io::{self, Read, Write};

use super::stored::Tagged;
use super::{GROUPS_TAG, Sketch};
use crate::codec::{Reader, Writer, file};
use crate::error::{require_same, require_valid};
use crate::{Error, ErrorKind, Result};

/// A sketch for each group, such as the visitors of each country. It is the file that
/// `nigh distinct --by … --save` writes.
///
/// A group's key is an [item](crate::items): one cell, or several that are [joined](crate::items::join).
///
/// ```
/// use nigh::{Groups, HyperLogLog};
///
/// let mut monday = Groups::new(["country"], HyperLogLog::default());
/// monday.entry(b"NG").as_insert().unwrap().insert_items(&[b"ada", b"ben"])?;
/// let mut month = Groups::from_bytes(&monday.to_bytes())?;
/// month.merge(&monday)?;
/// assert_eq!(month.get(b"NG").unwrap().summary().items, Some(2));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Groups {
    columns: Vec<String>,
    empty: Sketch,
    sketches: HashMap<Vec<u8>, Sketch>,
}

impl Groups {
    /// No groups yet. Their keys come from these columns, and each starts as a copy of `empty`.
    pub fn new(columns: impl IntoIterator<Item: Into<String>>, empty: impl Into<Sketch>) -> Self {
        let columns = columns.into_iter().map(Into::into).collect();
        Self { columns, empty: empty.into(), sketches: HashMap::new() }
    }

    /// The names of the columns that make a key.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    #[doc(hidden)]
    pub fn set_columns(&mut self, columns: Vec<String>) {
        self.columns = columns;
    }

    /// What a new group starts as.
    pub fn template(&self) -> &Sketch {
        &self.empty
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.sketches.len()
    }

    /// Whether there is no group.
    pub fn is_empty(&self) -> bool {
        self.sketches.is_empty()
    }

    /// A group's sketch.
    pub fn get(&self, key: &[u8]) -> Option<&Sketch> {
        self.sketches.get(key)
    }

    /// A group's sketch, to add to.
    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut Sketch> {
        self.sketches.get_mut(key)
    }

    /// The same, of a group that is created if it is missing.
    pub fn entry(&mut self, key: &[u8]) -> &mut Sketch {
        if !self.sketches.contains_key(key) {
            self.sketches.insert(key.to_vec(), self.empty.clone());
        }
        self.sketches.get_mut(key).expect("it is there")
    }

    /// Takes a group out.
    pub fn remove(&mut self, key: &[u8]) -> Option<Sketch> {
        self.sketches.remove(key)
    }

    /// Keeps the groups for which `keeps` is true. It sees them in no fixed order.
    pub fn retain(&mut self, mut keeps: impl FnMut(&[u8], &mut Sketch) -> bool) {
        self.sketches.retain(|key, sketch| keeps(key, sketch));
    }

    /// The groups, in the byte order of their keys.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &Sketch)> {
        let mut all = Vec::from_iter(self.sketches.iter().map(|(key, it)| (key.as_slice(), it)));
        all.sort_unstable_by_key(|(key, _)| *key);
        all.into_iter()
    }

    /// About the memory that they take.
    pub fn memory_bytes(&self) -> usize {
        let entry = size_of::<(Vec<u8>, Sketch)>();
        self.sketches.iter().map(|(key, sketch)| entry + key.len() + sketch.memory_bytes()).sum()
    }

    /// Adds the groups of `other`, and merges those that both have.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) unless they have the same columns, in any letter case, and
    /// otherwise as [`Sketch::merge`]. An error changes nothing.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let columns = |groups: &Self| groups.columns.join(",").to_lowercase();
        require_same("columns", columns(self), columns(other))?;
        self.empty.clone().merge(&other.empty)?;
        let merged = |(key, theirs): (&[u8], &Sketch)| {
            let mut sketch = self.get(key).unwrap_or(&self.empty).clone();
            sketch.merge(theirs).map(|()| (key.to_vec(), sketch))
        };
        let merged = other.iter().map(merged).collect::<Result<Vec<_>>>()?;
        self.sketches.extend(merged);
        Ok(())
    }

    /// Whether a file that begins so holds groups, and not one sketch. Six bytes tell.
    pub fn is_file(start: &[u8]) -> bool {
        matches!(start, [b'N', b'I', b'G', b'H', _, GROUPS_TAG, ..])
    }

    /// The file, in the envelope of a sketch file.
    pub fn to_bytes(&self) -> Vec<u8> {
        file::to_bytes(GROUPS_TAG, |out| self.write(out))
    }

    /// Writes what [`to_bytes`](Self::to_bytes) gives, and flushes.
    ///
    /// # Errors
    ///
    /// The first error of `out`.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        file::write_to(&mut out, GROUPS_TAG, |out| self.write(out))
    }

    /// Reads a file of groups.
    ///
    /// # Errors
    ///
    /// As [`Sketch::from_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        file::from_bytes(bytes, Self::read)
    }

    /// Reads one file of groups, and nothing after it.
    ///
    /// # Errors
    ///
    /// As [`Sketch::read_from`].
    pub fn read_from(mut input: impl Read) -> Result<Self> {
        file::read_from(&mut input, Self::read)
    }

    fn write(&self, out: &mut Writer<'_>) {
        out.u32(self.columns.len() as u32);
        self.columns.iter().for_each(|name| out.bytes(name.as_bytes()));
        out.u8(self.empty.tag());
        self.empty.write(out);
        out.u64(self.len() as u64);
        for (key, sketch) in self.iter() {
            out.bytes(key);
            out.u8(sketch.tag());
            sketch.write(out);
        }
    }

    fn read(tag: u8, input: &mut Reader<'_>) -> Result<Self> {
        const IMPOSSIBLE: &str = "the file has an impossible group";
        if tag != GROUPS_TAG {
            return Err(Error::new(
                ErrorKind::Mismatch,
                "the file holds one sketch, and no groups",
            ));
        }
        let mut columns = Vec::new();
        for _ in 0..input.u32()? {
            columns
                .push(String::from_utf8(input.bytes()?).map_err(|_| Error::corrupt(IMPOSSIBLE))?);
        }
        let mut groups = Self::new(columns, Sketch::read_body(input.u8()?, input)?);
        let (kind, layout) = (groups.empty.kind(), groups.empty.layout());
        for _ in 0..input.u64()? {
            let (key, sketch) = (input.bytes()?, Sketch::read_body(input.u8()?, input)?);
            let is_alike = (sketch.kind(), sketch.layout()) == (kind, layout)
                && sketch.answering_kind() == groups.empty.answering_kind();
            let is_whole = groups.columns.len() < 2
                || key.split(|byte| *byte == b'\t').count() == groups.columns.len();
            let is_new = groups.sketches.insert(key, sketch).is_none();
            require_valid(is_alike && is_whole && is_new, IMPOSSIBLE)?;
        }
        Ok(groups)
    }
}
