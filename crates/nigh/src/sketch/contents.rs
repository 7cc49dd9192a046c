//! What a file holds, for a caller that treats one sketch and groups alike.

use std::io::{self, Read, Write};

use super::{Groups, Import, Kind, Sketch, Summary};
use crate::budget::require_free_memory;
use crate::error::require_same;
use crate::exchange::Family;
use crate::window::{Timeline, require_near_clock};
use crate::{Error, ErrorKind, ItemRule, Result};

/// One sketch, or a sketch for each group. A [`Feed`](crate::Feed) adds to either.
///
/// ```
/// use nigh::{Contents, Groups, HyperLogLog};
///
/// let file = Groups::new(["land"], HyperLogLog::default()).to_bytes();
/// let contents = Contents::from_bytes(&file)?;
/// assert!(matches!(contents, Contents::Groups(_)) && contents.example().is_empty());
/// assert_eq!(contents.try_to_bytes()?, file);
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// One sketch.
    Sketch(Sketch),
    /// A sketch for each key.
    Groups(Box<Groups>),
}

impl From<Sketch> for Contents {
    fn from(sketch: Sketch) -> Self {
        Self::Sketch(sketch)
    }
}

impl From<Groups> for Contents {
    fn from(groups: Groups) -> Self {
        Self::Groups(Box::new(groups))
    }
}

impl Contents {
    /// Whether a file that begins so is an image of Apache DataSketches. Four bytes tell.
    pub fn is_datasketches(start: &[u8]) -> bool {
        Family::of(start).is_some()
    }

    /// Reads a sketch file, a file of groups, or an image of DataSketches that needs no [`Import`].
    ///
    /// # Errors
    ///
    /// As [`Sketch::from_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match () {
            () if Self::is_datasketches(bytes) => {
                Sketch::from_datasketches(bytes, Import::default()).map(Self::from)
            }
            () if Groups::is_file(bytes) => Groups::from_bytes(bytes).map(Self::from),
            () => Sketch::from_bytes(bytes).map(Self::from),
        }
    }

    /// Reads one of those, which must be all of `input`.
    ///
    /// # Errors
    ///
    /// As [`Sketch::read_from`].
    pub fn read_from(input: impl Read) -> Result<Self> {
        Self::import_from(input, Import::default())
    }

    /// As [`read_from`](Self::read_from), with what an image does not say of itself. A sketch file that
    /// was made from an image without its items' rule gets that rule too.
    ///
    /// # Errors
    ///
    /// As `read_from` and [`Sketch::from_datasketches`], and [`Mismatch`](ErrorKind::Mismatch)
    /// for a file that has another rule.
    pub fn import_from(mut input: impl Read, import: Import) -> Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(6).read_to_end(&mut start).map_err(Error::of_reading)?;
        if Self::is_datasketches(&start) {
            input.read_to_end(&mut start).map_err(Error::of_reading)?;
            return Sketch::from_datasketches(&start, import).map(Self::from);
        }
        let contents = match Groups::is_file(&start) {
            true => Groups::read_from(start.chain(&mut input))?.into(),
            false => Sketch::read_from(start.chain(&mut input))?.into(),
        };
        match input.read(&mut [0]).map_err(Error::of_reading)? {
            0 => Self::with_items(contents, import.items),
            _ => Err(Error::corrupt("there are bytes after the sketch")),
        }
    }

    fn with_items(self, stated: Option<ItemRule>) -> Result<Self> {
        match (stated.zip(self.example().item_rule()), self) {
            (Some((stated, ItemRule::Unknown)), Self::Sketch(it)) => {
                it.with_items(stated).map(Self::from)
            }
            (Some((stated, held)), _) if stated != held => {
                let message = format!("the items of the file are {held}, and not {stated}");
                Err(Error::new(ErrorKind::Mismatch, message))
            }
            (_, contents) => Ok(contents),
        }
    }

    /// Writes its file, and flushes.
    ///
    /// # Errors
    ///
    /// The first error of `out`.
    pub fn write_to(&self, out: impl Write) -> io::Result<()> {
        match self {
            Self::Sketch(sketch) => sketch.write_to(out),
            Self::Groups(groups) => groups.write_to(out),
        }
    }

    /// Its file. Unlike `to_bytes`, it does not abort when memory runs out.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
    pub fn try_to_bytes(&self) -> Result<Vec<u8>> {
        let mut file = Guarded { bytes: Vec::new(), spare: self.working_bytes() };
        require_free_memory(file.spare)?;
        self.write_to(&mut file).map_err(|_| Error::out_of_memory(2 * file.bytes.len()))?;
        Ok(file.bytes)
    }

    /// Like `clone`, but it does not abort when memory runs out.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
    pub fn try_clone(&self) -> Result<Self> {
        require_free_memory(self.working_bytes())?;
        match self {
            Self::Sketch(sketch) => sketch.try_clone().map(Self::from),
            Self::Groups(groups) => groups.try_clone().map(Self::from),
        }
    }

    /// The most that copying, writing or listing it allocates with no way to be refused. Pass it to
    /// [`require_free_memory`] first. A sketch's large arrays are not among that.
    pub fn working_bytes(&self) -> usize {
        /// About what a key's cell takes in a list.
        const CELL_BYTES: usize = 256;
        match self {
            Self::Groups(groups) => groups.len() * groups.columns().len() * CELL_BYTES,
            Self::Sketch(it)
                if it.as_membership().is_some() || it.answering_kind() == Kind::CountMin =>
            {
                0
            }
            Self::Sketch(sketch) => 2 * sketch.memory_bytes(),
        }
    }

    /// The sketch, or what each group's starts as.
    pub fn example(&self) -> &Sketch {
        match self {
            Self::Sketch(sketch) => sketch,
            Self::Groups(groups) => groups.template(),
        }
    }

    /// The sketch, unless it holds groups.
    #[inline(always)]
    pub fn as_sketch(&mut self) -> Option<&mut Sketch> {
        if let Self::Sketch(sketch) = self { Some(sketch) } else { None }
    }

    /// The groups, if it holds those.
    pub fn as_groups(&self) -> Option<&Groups> {
        if let Self::Groups(groups) = self { Some(groups) } else { None }
    }

    /// Each sketch, with its key if it has one, in the order of the keys.
    pub fn sketches(&self) -> Vec<(Option<&[u8]>, &Sketch)> {
        match self {
            Self::Sketch(sketch) => vec![(None, sketch)],
            Self::Groups(groups) => groups.iter().map(|(key, it)| (Some(key), it)).collect(),
        }
    }

    /// That of the sketch. For groups it has the memory of all, and the worst error of any.
    pub fn summary(&self) -> Summary {
        let own = self.example().summary();
        let Self::Groups(groups) = self else { return own };
        let error = groups.iter().filter_map(|(_, it)| it.summary().error).reduce(f64::max);
        Summary {
            bytes: groups.memory_bytes(),
            items: None,
            fill: None,
            error: error.or(own.error),
            ..own
        }
    }

    /// Moves every window to `time`. Without a window it does nothing.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a time after the year 9999.
    pub fn advance(&mut self, time: u64) -> Result<()> {
        match self {
            _ if self.example().window().is_none() => Ok(()),
            Self::Sketch(sketch) => sketch.advance(time),
            Self::Groups(groups) => groups.advance(time),
        }
    }

    /// Sets the time of its windows back, and keeps every event.
    ///
    /// # Errors
    ///
    /// As [`Sketch::rewind`].
    pub fn rewind(&mut self, time: u64) -> Result<()> {
        match self {
            Self::Sketch(sketch) => sketch.rewind(time),
            Self::Groups(groups) => groups.rewind(time),
        }
    }

    /// As [`merge_with`](Self::merge_with), for a caller whose clock reads `now`. If either is a window
    /// that runs by the clock and has events of the present, the other may not move its time: events
    /// that are up to 5 minutes ahead count as now, and a window that is further ahead is refused.
    ///
    /// # Errors
    ///
    /// As `merge_with`, and [`InvalidArgument`](ErrorKind::InvalidArgument) for such a window.
    pub fn merge_by_clock(
        &mut self,
        other: &Self,
        now: u64,
        combine: fn(&mut Sketch, &Sketch) -> Result<()>,
    ) -> Result<()> {
        let timelines = self.example().timeline().zip(other.example().timeline());
        let is_at_risk =
            |it: Timeline, other: Timeline| it.is_current(it.time(), now) && other.is_ahead_of(now);
        let Some((ours, theirs)) =
            timelines.filter(|(a, b)| is_at_risk(*a, *b) || is_at_risk(*b, *a))
        else {
            return self.merge_with(other, combine);
        };
        require_near_clock(ours.time().max(theirs.time()), now)?;
        let (mut merged, mut other) = (self.try_clone()?, other.try_clone()?);
        merged.rewind(now).and_then(|()| other.rewind(now))?;
        merged.merge_with(&other, combine).map(|()| *self = merged)
    }

    /// Merges groups, or combines two sketches by `combine`, such as [`Sketch::merge`].
    ///
    /// # Errors
    ///
    /// Those of either, and [`Mismatch`](ErrorKind::Mismatch) if only one holds groups.
    pub fn merge_with(
        &mut self,
        other: &Self,
        combine: fn(&mut Sketch, &Sketch) -> Result<()>,
    ) -> Result<()> {
        let holds = |it: &Self| if it.as_groups().is_some() { "groups" } else { "one sketch" };
        match (self, other) {
            (Self::Sketch(ours), Self::Sketch(theirs)) => combine(ours, theirs),
            (Self::Groups(ours), Self::Groups(theirs)) => ours.merge(theirs),
            (ours, theirs) => require_same("what they hold", holds(ours), holds(theirs)),
        }
    }
}

/// A vector that fails when it cannot grow and leave so much memory to spare.
struct Guarded {
    bytes: Vec<u8>,
    spare: usize,
}

impl Write for Guarded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.capacity() - self.bytes.len() < bytes.len() {
            self.bytes.try_reserve(bytes.len())?;
            require_free_memory(self.spare).map_err(|_| io::ErrorKind::OutOfMemory)?;
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
