//! Hashing that is done apart from the sketch, so that threads can share it.

use crate::batch::ruled::RuledHasher;
use crate::hash::{self, Hasher, Xxh3};
use crate::items::Integers;
use crate::{Error, Result};

/// The hash function of a sketch that sees nothing else of an item, from
/// [`Sketch::item_hasher`](crate::Sketch::item_hasher). Hashing is most of such a sketch's work, and needs
/// no access to it.
///
/// ```
/// use nigh::{Kind, Rows, Spec};
///
/// let mut visitors = Spec::new(Kind::HyperLogLog).build()?;
/// let hasher = visitors.item_hasher().unwrap();
/// let hashed = std::thread::spawn(move || Rows::items(&[b"ada", b"ben"]).hash(hasher));
/// visitors.add_rows(Rows::default().hashed(&hashed.join().unwrap()))?;
/// assert_eq!(visitors.summary().items, Some(2));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ItemHasher(Function);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Function {
    Xxh3 { seed: u64 },
    Murmur3(RuledHasher),
}

/// What an [`ItemHasher`] has made of some items. A sketch that hashes otherwise refuses it. An item that
/// the sketch's [`ItemRule`](crate::ItemRule) refuses gives its error when the rows are added.
#[derive(Clone, Debug)]
pub struct Hashed {
    pub(super) hasher: ItemHasher,
    pub(super) hashes: Vec<u64>,
    /// Why some of the hashes are [`REFUSED`](crate::batch::ruled::REFUSED).
    pub(super) refusal: Option<Error>,
}

impl Hashed {
    /// The hash of each item, for a caller that sorts them before [`Rows::of_hashes`](crate::Rows::of_hashes).
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), naming the first item that was refused.
    pub fn hashes(&self) -> Result<&[u64]> {
        self.refusal.clone().map_or(Ok(&self.hashes), Err)
    }
}

impl ItemHasher {
    pub(crate) fn murmur3(hasher: RuledHasher) -> Self {
        Self(Function::Murmur3(hasher))
    }

    pub(crate) fn xxh3(seed: u64) -> Self {
        Self(Function::Xxh3 { seed })
    }

    pub(super) fn of_texts(self, texts: &[&[u8]]) -> Hashed {
        let mut hashes = vec![0; texts.len()];
        let mut refusal = None;
        match self.0 {
            Function::Xxh3 { seed } => Xxh3(seed).all(texts, &mut hashes),
            Function::Murmur3(hasher) => refusal = hasher.all(texts, &mut hashes).err(),
        }
        Hashed { hasher: self, hashes, refusal }
    }

    pub(super) fn of_integers(self, integers: Integers<'_>) -> Hashed {
        let (hashes, outcome) = match self.0 {
            Function::Xxh3 { seed } => (hash::of_integers(Xxh3(seed), integers), Ok(())),
            Function::Murmur3(hasher) => hasher.of_integers(integers),
        };
        Hashed { hasher: self, hashes, refusal: outcome.err() }
    }
}
