//! A sketch file that is read where it lies.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::{fmt, io};

use super::{Kind, Layout, Sketch};
use crate::codec::{FREE_EXPANSION, Reader, file};
use crate::hash::RUN;
use crate::methods::LONGEST_READ;
use crate::{Error, ErrorKind, Result, Summary};

/// Once queries have expanded one part in this many, the rest is likely to be wanted too.
const LOADED_AFTER: u64 = 8;

/// A read-only view of a sketch file in borrowed or memory-mapped bytes.
///
/// Any kind has a [`summary`](Self::summary) without being expanded, and filters answer queries.
///
/// **Cost.** An array that is stored as it is, as a Bloom filter's is from about 60% of its capacity,
/// is read in place. Of a compressed one, each query expands the pages of 4 KiB that it reads, under
/// a lock. Once an eighth is expanded the view loads the whole filter, if that is within the
/// [limit on decoding](crate#reading-untrusted-files), and otherwise drops those pages.
///
/// **The checksum** is verified once, by [`new`](Self::new), which reads every byte. A mapped file
/// must not be changed in place after that: the view would give wrong answers, and on a truncated
/// file the process gets `SIGBUS`. Replacing the file by a rename, as the `nigh` tool does, is safe,
/// and the view keeps the old contents.
///
/// ```
/// let mut seen = nigh::Bloom::new(1_000_000, 0.01)?;
/// seen.insert("ada");
/// let file = seen.to_bytes();
///
/// let view = nigh::SketchView::new(&file)?;
/// assert_eq!(view.contains_many(&["ada", "ben"])?, [true, false]);
/// assert_eq!(view.summary(), seen.summary());
/// # Ok::<(), nigh::Error>(())
/// ```
pub struct SketchView<'a> {
    /// Truly `&'a`. Neither these nor the sketch that borrows from them ever leave the view.
    file: &'static [u8],
    opened: RwLock<Opened>,
    lifetime: PhantomData<&'a [u8]>,
}

struct Opened {
    sketch: Sketch,
    /// The size of its compressed arrays, and how much of them is expanded.
    deferred: u64,
    expanded: u64,
}

impl Opened {
    fn new(file: &'static [u8]) -> Result<Self> {
        let (tag, body) = file::verified(file)?;
        let mut input = Reader::viewing(body);
        let sketch = file::decode(tag, &mut input, Sketch::read_body)?;
        Ok(Self { sketch, deferred: input.deferred_bytes(), expanded: 0 })
    }

    fn expand_for<T: AsRef<[u8]>>(&mut self, items: &[T], file: &'static [u8]) -> Result<()> {
        if self.expanded > (self.deferred / LOADED_AFTER).min(FREE_EXPANSION) {
            *self = match Sketch::from_bytes(file) {
                Ok(sketch) => Self { sketch, deferred: 0, expanded: 0 },
                Err(_) => Self::new(file)?,
            };
        }
        for item in items.iter().take_while(|_| self.deferred > 0) {
            self.sketch.reads(item.as_ref(), |cells, start| {
                // SAFETY: `&mut self` excludes other queries, and `reads` borrows no array's bytes.
                self.expanded += unsafe { cells.expand(start..start + LONGEST_READ) } as u64;
            });
        }
        Ok(())
    }
}

impl Sketch {
    /// Writes a sketch file in which no array is compressed. A [`SketchView`] reads all of it in place,
    /// however empty the filter is, and so processes that map it share its memory.
    ///
    /// # Errors
    ///
    /// The first error of `out`.
    pub fn write_uncompressed_to(&self, mut out: impl io::Write) -> io::Result<()> {
        io::copy(&mut self.image(), &mut out)?;
        out.write_all(&self.image().checksum()).and_then(|()| out.flush())
    }
}

impl<'a> SketchView<'a> {
    /// Verifies a whole sketch file, and opens it.
    ///
    /// # Errors
    ///
    /// [`Corrupt`](ErrorKind::Corrupt) or [`UnsupportedVersion`](ErrorKind::UnsupportedVersion) for
    /// any file that [`Sketch::from_bytes`] refuses so, and [`OutOfMemory`](ErrorKind::OutOfMemory)
    /// if the address space for a compressed array is refused.
    pub fn new(file: &'a [u8]) -> Result<Self> {
        // SAFETY: `lifetime` keeps the bytes borrowed until the view has been dropped.
        let file = unsafe { std::mem::transmute::<&'a [u8], &'static [u8]>(file) };
        Ok(Self { file, opened: RwLock::new(Opened::new(file)?), lifetime: PhantomData })
    }

    fn opened(&self) -> RwLockReadGuard<'_, Opened> {
        self.opened.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The sort of sketch.
    pub fn kind(&self) -> Kind {
        self.opened().sketch.kind()
    }

    /// How it hashes and stores.
    pub fn layout(&self) -> Layout {
        self.opened().sketch.layout()
    }

    /// What [`Sketch::summary`] gives for the loaded sketch. This may read the whole file.
    pub fn summary(&self) -> Summary {
        self.opened().sketch.summary()
    }

    /// Whether it is a filter, and so answers queries.
    pub fn is_filter(&self) -> bool {
        self.opened().sketch.as_membership().is_some()
    }

    /// Whether the item may be present.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) unless it is a filter.
    pub fn contains(&self, item: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.contains_many(&[item])?[0])
    }

    /// [`contains`](Self::contains) for each item.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) unless it is a filter.
    pub fn contains_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Result<Vec<bool>> {
        self.ask(items, "a filter", |sketch, items| {
            Some(sketch.as_membership()?.contains_items(items))
        })
    }

    /// The copies of each item in a counting Bloom filter or a cuckoo filter.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) for any other kind.
    pub fn count_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Result<Vec<u64>> {
        self.ask(items, "a filter that counts", |sketch, items| {
            Some(sketch.as_membership().and(sketch.as_frequency())?.count_items(items))
        })
    }

    /// The value of each item in a Bloomier filter.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) for any other kind.
    pub fn get_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Result<Vec<Option<u64>>> {
        self.ask(items, "a Bloomier filter", |sketch, items| {
            Some(sketch.as_lookup()?.get_items(items))
        })
    }

    fn ask<T: AsRef<[u8]>, A>(
        &self,
        items: &[T],
        wanted: &str,
        question: impl Fn(&Sketch, &[&[u8]]) -> Option<Vec<A>>,
    ) -> Result<Vec<A>> {
        let answer = |sketch: &Sketch, items: &[T]| {
            question(sketch, &Vec::from_iter(items.iter().map(T::as_ref))).ok_or_else(|| {
                let message = format!("expected {wanted}, and found a {}", sketch.kind());
                Error::new(ErrorKind::Mismatch, message)
            })
        };
        let opened = self.opened();
        if opened.deferred == 0 || items.is_empty() {
            return answer(&opened.sketch, items);
        }
        drop(opened);
        let mut opened = self.opened.write().unwrap_or_else(PoisonError::into_inner);
        let mut answers = Vec::with_capacity(items.len());
        for run in items.chunks(RUN) {
            opened.expand_for(run, self.file)?;
            answers.extend(answer(&opened.sketch, run)?);
        }
        Ok(answers)
    }
}

/// Without this, the file could be dropped first.
impl Drop for SketchView<'_> {
    fn drop(&mut self) {}
}

impl fmt::Debug for SketchView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SketchView")
            .field("kind", &self.kind())
            .field("layout", &self.layout())
            .field("file_bytes", &self.file.len())
            .finish()
    }
}
