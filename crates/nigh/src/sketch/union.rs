//! The merge of very many sketches, most of them tiny.

use super::Sketch;
use super::stored::Tagged;
use crate::codec::{Reader, file};
use crate::{Result, Theta, budget};

/// So many hashes are worth a batch.
const HASHES: usize = 512;

/// Merges sketches one after another, as a roll-up does. The result is that of [`Sketch::unite`], but a
/// small HyperLogLog or Theta sketch costs only its own size, however large the union has grown.
///
/// ```
/// use nigh::{HyperLogLog, Union};
///
/// let mut year = Union::default();
/// for day in 0..365 {
///     let mut visitors = HyperLogLog::default();
///     visitors.insert_many(&["ada".to_owned(), format!("guest-{day}")])?;
///     year.add_bytes(&visitors.to_bytes())?;
/// }
/// assert_eq!(year.finish()?.unwrap().summary().items, Some(366));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Union {
    sketch: Option<Sketch>,
    /// Those of small HyperLogLogs, which wait for a batch.
    hashes: Vec<u64>,
    /// A merge rebuilds a Theta's table, so these wait until they are as large as that.
    thetas: Vec<Theta>,
    theta_bytes: usize,
}

impl Union {
    /// Adds the items of a sketch file.
    ///
    /// # Errors
    ///
    /// As [`Sketch::from_bytes`] and [`Sketch::unite`].
    pub fn add_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(Sketch::HyperLogLog(ours)) = &mut self.sketch
            && let Ok((tag, body)) = file::verified(bytes)
            && tag == ours.tag()
            && let Some(hashes) = ours.hashes_to_merge(&mut Reader::of_bytes(body))?
        {
            budget::grow(&mut self.hashes, hashes.len())?;
            self.hashes.extend(hashes);
            return if self.hashes.len() < HASHES { Ok(()) } else { self.settle() };
        }
        self.add(Sketch::from_bytes(bytes)?)
    }

    /// Adds the items of a sketch.
    ///
    /// # Errors
    ///
    /// As [`Sketch::unite`].
    pub fn add(&mut self, other: Sketch) -> Result<()> {
        match (&mut self.sketch, other) {
            (None, first) => self.sketch = Some(first),
            (Some(Sketch::Theta(ours)), Sketch::Theta(theirs)) if ours.is_like(&theirs) => {
                budget::grow(&mut self.thetas, 1)?;
                self.theta_bytes += theirs.memory_bytes();
                self.thetas.push(*theirs);
                if self.theta_bytes >= ours.memory_bytes() {
                    self.settle()?;
                }
            }
            (Some(_), other) => {
                self.settle()?;
                self.sketch.iter_mut().try_for_each(|ours| ours.unite(&other))?;
            }
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        if let Some(Sketch::HyperLogLog(ours)) = &mut self.sketch {
            ours.insert_hashes(&self.hashes)?;
            self.hashes.clear();
        }
        if let Some(Sketch::Theta(ours)) = self.sketch.as_mut().filter(|_| self.theta_bytes > 0) {
            ours.merge_all(&self.thetas)?;
            (self.thetas, self.theta_bytes) = Default::default();
        }
        Ok(())
    }

    /// The merge of all, or `None` if none was added.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn finish(mut self) -> Result<Option<Sketch>> {
        self.settle().map(|()| self.sketch)
    }

    /// A copy, which does not abort when memory runs out.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            sketch: self.sketch.as_ref().map(Sketch::try_clone).transpose()?,
            hashes: budget::copy_of(&self.hashes)?,
            thetas: self.thetas.iter().map(Theta::try_clone).collect::<Result<_>>()?,
            theta_bytes: self.theta_bytes,
        })
    }

    /// About the memory that it takes.
    pub fn memory_bytes(&self) -> usize {
        let waiting = self.hashes.capacity() * size_of::<u64>() + self.theta_bytes;
        size_of::<Self>() + self.sketch.as_ref().map_or(0, Sketch::memory_bytes) + waiting
    }
}
