//! A sketch for each key, in one file.

use std::collections::{BTreeMap, HashMap};

use super::stored::{Tagged, collection_file_methods};
use super::{GROUPS_TAG, Sketch, Union};
use crate::codec::{Reader, Writer};
use crate::error::{require_same, require_valid};
use crate::{Error, ErrorDetail, ErrorKind, Result, budget, items};

/// What a group takes besides its key and its sketch.
const ENTRY_BYTES: usize = size_of::<(Vec<u8>, Sketch)>();
/// Free memory is looked for whenever new groups have taken about this much.
const PROBED_BYTES: usize = 1 << 20;

/// A sketch for each group, such as the visitors of each country. It is the file that
/// `nigh distinct --by … --save` writes.
///
/// A group's key is an [item](crate::items): one cell, or several that are [joined](crate::items::join).
/// Rows whose key is null are a group too, whose key is [`items::NULL`](crate::items::NULL).
///
/// Groups that have a window share one time, and a group is dropped once all its rows have left.
///
/// ```
/// use nigh::{Groups, HyperLogLog, Rows};
///
/// let mut monday = Groups::new(["country"], HyperLogLog::default());
/// monday.add_rows(Rows::items(&[b"ada", b"ben"]).key(b"NG"))?;
/// let mut month = Groups::from_bytes(&monday.to_bytes())?;
/// month.merge(&monday)?;
/// assert_eq!(month.get(b"NG").unwrap().summary().items, Some(2));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Groups {
    columns: Vec<String>,
    /// Its window has the time of all.
    empty: Sketch,
    sketches: HashMap<Vec<u8>, Sketch>,
}

impl Groups {
    /// No groups yet. Their keys come from these columns, and each starts as an empty sketch that
    /// is made like `template`. Any items in that are left out.
    pub fn new(
        columns: impl IntoIterator<Item: Into<String>>,
        template: impl Into<Sketch>,
    ) -> Self {
        let (columns, mut empty) = (columns.into_iter().map(Into::into).collect(), template.into());
        if !empty.is_empty() || empty.window().is_some() {
            empty.reset();
        }
        Self { columns, empty, sketches: HashMap::new() }
    }

    /// The names of the columns that make a key.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Names the columns, for a reader that learns their names from its input.
    pub fn set_columns(&mut self, columns: Vec<String>) {
        self.columns = columns;
    }

    /// What a new group starts as.
    pub fn template(&self) -> &Sketch {
        &self.empty
    }

    pub(crate) fn template_mut(&mut self) -> &mut Sketch {
        &mut self.empty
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

    /// Gives `write` the sketch of rows that came at `time`. A new group is kept only if that succeeds.
    #[inline]
    pub(crate) fn write_to_group(
        &mut self,
        key: &[u8],
        time: u64,
        max_groups: Option<u64>,
        mut write: impl FnMut(&mut Sketch) -> Result<()>,
    ) -> Result<()> {
        let now = self.come_to(time)?;
        let mut write = |sketch: &mut Sketch| {
            now.map_or(Ok(()), |now| sketch.advance(now)).and_then(|()| write(sketch))
        };
        if let Some(sketch) = self.sketches.get_mut(key) {
            return write(sketch);
        }
        if let Some(most) = max_groups.filter(|most| self.len() as u64 >= *most) {
            let message = format!("there are more than {most} groups");
            return Err(Error::full(message).with(ErrorDetail::Groups(most)));
        }
        let mut sketch = self.empty.empty_like()?;
        write(&mut sketch)?;
        if now.is_some() && sketch.is_empty() { Ok(()) } else { self.insert(key, sketch) }
    }

    /// The time of groups that have a window, once a row has come at `time`.
    #[inline]
    fn come_to(&mut self, time: u64) -> Result<Option<u64>> {
        let Some(before) = self.empty.timeline() else { return Ok(None) };
        let after = before.at(time)?;
        // Within a pane, nothing leaves the window.
        if after.pane() > before.pane() {
            self.advance(after.pane_start())?;
        }
        self.empty.advance(time).map(|()| Some(after.time()))
    }

    /// A group has small allocations, whose refusal would abort. So it needs memory to spare.
    fn insert(&mut self, key: &[u8], sketch: Sketch) -> Result<()> {
        let bytes = ENTRY_BYTES + key.len() + sketch.memory_bytes();
        if (self.len() + 1).is_multiple_of((PROBED_BYTES / bytes).clamp(1, 256)) {
            budget::require_free_memory(0)?;
        }
        budget::charge(ENTRY_BYTES)?;
        let table = 2 * self.len() * ENTRY_BYTES;
        let refused = |_| Error::out_of_memory(table);
        self.sketches.try_reserve(1).map_err(refused)?;
        self.sketches.insert(budget::copy_of(key)?, sketch);
        Ok(())
    }

    /// Moves every window to `time`, and drops the groups that have left it.
    ///
    /// # Errors
    ///
    /// As [`Sketch::advance`].
    pub fn advance(&mut self, time: u64) -> Result<()> {
        self.empty.advance(time)?;
        self.retain(|_, sketch| sketch.advance(time).is_err() || !sketch.is_empty());
        Ok(())
    }

    /// Sets the time of every window back, and keeps all events.
    ///
    /// # Errors
    ///
    /// As [`Sketch::rewind`]. Some groups may then have been set back.
    pub fn rewind(&mut self, time: u64) -> Result<()> {
        let present = self.empty.time().unwrap_or(0);
        for sketch in self.sketches.values_mut() {
            sketch.advance(present).and_then(|()| sketch.rewind(time))?;
        }
        self.empty.rewind(time)
    }

    /// Like `clone`, but it does not abort when memory runs out.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.without_groups()?;
        self.sketches.iter().try_for_each(|(key, it)| copy.insert(key, it.try_clone()?))?;
        Ok(copy)
    }

    fn without_groups(&self) -> Result<Self> {
        let (columns, empty) = (self.columns.clone(), self.empty.try_clone()?);
        Ok(Self { columns, empty, sketches: HashMap::new() })
    }

    /// Makes `sketch` that of a group, or unites it with the one that is there.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) unless it has the template's kind and layout, and the key has a cell
    /// for each column. Otherwise as [`Sketch::unite`].
    pub fn unite_group(&mut self, key: &[u8], sketch: Sketch) -> Result<()> {
        self.require_fit(key, &sketch)?;
        let time = sketch.time();
        match self.sketches.get_mut(key) {
            Some(ours) => ours.unite(&sketch),
            None => self.insert(key, sketch),
        }?;
        time.map_or(Ok(()), |time| self.empty.advance(time))
    }

    fn require_fit(&self, key: &[u8], sketch: &Sketch) -> Result<()> {
        require_same("kind", self.empty.kind(), sketch.kind())?;
        require_same("kind", self.empty.answering_kind(), sketch.answering_kind())?;
        require_same("layout", self.empty.layout(), sketch.layout())?;
        let rules = self.empty.item_rule().zip(sketch.item_rule());
        rules.map_or(Ok(()), |(ours, theirs)| ours.require_same(theirs))?;
        match self.columns.len() {
            0 | 1 => Ok(()),
            len => require_same("key cells", len, key.split(|byte| *byte == b'\t').count()),
        }
    }

    /// The cells of a key, one for each column.
    pub fn cells_of(&self, key: &[u8]) -> Vec<Vec<u8>> {
        if self.columns.len() > 1 { items::split(key) } else { vec![key.into()] }
    }

    /// The groups of only these columns, each the merge of those that agree in them. The names may be in
    /// any letter case and order.
    ///
    /// ```
    /// use nigh::{Groups, HyperLogLog, Rows};
    ///
    /// let mut cube = Groups::new(["day", "land"], HyperLogLog::default());
    /// cube.add_rows(Rows::items(&[b"ada", b"ben"]).keys(&[b"mon\tNG", b"tue\tNG"]))?;
    /// assert_eq!(cube.roll_up(&["land"])?.get(b"NG").unwrap().summary().items, Some(2));
    /// # Ok::<(), nigh::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a name that is not one column's, and otherwise
    /// as [`Sketch::unite`].
    pub fn roll_up(&self, by: &[impl AsRef<str>]) -> Result<Self> {
        let places = by.iter().map(|name| self.place_of(name.as_ref()));
        let places = places.collect::<Result<Vec<_>>>()?;
        let columns = places.iter().map(|place| self.columns[*place].clone()).collect();
        self.regroup(columns, |cells| Ok(places.iter().map(|it| cells[*it].clone()).collect()))
    }

    fn place_of(&self, name: &str) -> Result<usize> {
        let exact = self.columns.iter().position(|it| it == name);
        let is_alike = |place: &usize| self.columns[*place].to_lowercase() == name.to_lowercase();
        match (exact, &Vec::from_iter((0..self.columns.len()).filter(is_alike))[..]) {
            (Some(place), _) | (None, &[place]) => Ok(place),
            _ => Err(Error::invalid(format!(
                "there is no key {name:?}: the groups are by {:?}",
                self.columns
            ))),
        }
    }

    /// Groups of other columns. `cells` turns those of each key into those of its new one, and groups
    /// that then have the same key are merged.
    ///
    /// # Errors
    ///
    /// Those of `cells`, and of [`unite_group`](Self::unite_group).
    pub fn regroup<E: From<Error>>(
        &self,
        columns: Vec<String>,
        mut cells: impl FnMut(Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, E>,
    ) -> Result<Self, E> {
        budget::require_free_memory(self.len() * (ENTRY_BYTES + size_of::<Union>()) * 4)?;
        let mut unions = BTreeMap::<Vec<u8>, Vec<&Sketch>>::new();
        for (old, sketch) in self.iter() {
            let mut key = Vec::new();
            items::join(&cells(self.cells_of(old))?, &mut key);
            unions.entry(key).or_default().push(sketch);
        }
        let mut groups = Self { columns, ..self.without_groups()? };
        for (key, sketches) in unions {
            let mut union = Union::default();
            sketches.into_iter().try_for_each(|it| union.add(it.try_clone()?))?;
            union.finish()?.map_or(Ok(()), |sketch| groups.unite_group(&key, sketch))?;
        }
        Ok(groups)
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
        self.sketches.iter().map(|(key, it)| ENTRY_BYTES + key.len() + it.memory_bytes()).sum()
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
        let mut merged = self.without_groups()?;
        merged.empty.merge(&other.empty)?;
        for (key, theirs) in &other.sketches {
            let ours = self.get(key).map_or_else(|| self.empty.empty_like(), Sketch::try_clone);
            let mut sketch = ours?;
            sketch.merge(theirs)?;
            merged.insert(key, sketch)?;
        }
        let refused = |_| Error::out_of_memory(2 * merged.len() * ENTRY_BYTES);
        self.sketches.try_reserve(merged.len()).map_err(refused)?;
        self.sketches.extend(merged.sketches);
        merged.empty.time().map_or(Ok(()), |time| self.advance(time))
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
        let template = Sketch::read_body(input.u8()?, input)?;
        let mut time = template.time();
        let mut groups = match template.is_empty() {
            true => Self { columns, empty: template, sketches: HashMap::new() },
            false => Self::new(columns, template),
        };
        for _ in 0..input.u64()? {
            let (key, sketch) = (input.bytes()?, Sketch::read_body(input.u8()?, input)?);
            let fits = groups.require_fit(&key, &sketch).is_ok();
            require_valid(fits && groups.get(&key).is_none(), IMPOSSIBLE)?;
            time = time.max(sketch.time());
            groups.insert(&key, sketch)?;
        }
        time.map_or(Ok(()), |time| groups.empty.advance(time)).map(|()| groups)
    }
}

collection_file_methods!(Groups, GROUPS_TAG);
