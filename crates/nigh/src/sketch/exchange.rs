//! Apache DataSketches' images, of any family, as sketches and back.

use super::Sketch;
use crate::exchange::{Family, not_an_image};
use crate::hyperloglog::datasketches::HyperLogLog;
use crate::{Error, ErrorKind, ItemRule, Result, TDigest, Theta, ValueType, t_digest, top_k};

/// What a DataSketches image does not say of itself. Each family uses only what it needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Import {
    pub(super) items: Option<ItemRule>,
    values: Option<ValueType>,
}

impl Import {
    /// What an HLL or Theta sketch was given. Without it the rule is [`Unknown`](ItemRule::Unknown): the
    /// sketch counts and combines with others like it, but takes no items.
    ///
    /// For frequent items it can stand in for [`values`](Self::values): text is strings, and integers are longs.
    #[must_use]
    pub fn items(mut self, items: impl Into<Option<ItemRule>>) -> Self {
        self.items = items.into();
        self
    }

    /// The type of the values in a KLL sketch, or of the items in a frequent-items sketch. Neither can
    /// be read without it. A t-digest's length shows its type, which must be this one if it is given.
    #[must_use]
    pub fn values(mut self, values: impl Into<Option<ValueType>>) -> Self {
        self.values = values.into();
        self
    }
}

impl Sketch {
    /// Reads an image of Apache DataSketches.
    ///
    /// | Family | Becomes |
    /// |---|---|
    /// | HLL | A [`datasketches::HyperLogLog`](HyperLogLog) |
    /// | Theta | A [`Theta`] |
    /// | KLL, t-digest | A [`TDigest`], whose summary adds the error of the image to its own |
    /// | Frequent items | A [`TopK`](crate::TopK) with the same bounds, which merges with one of any size |
    ///
    /// ```
    /// use nigh::{Import, Sketch, ValueType};
    ///
    /// let kll = [&b"\x02\x02\x0f\x04\xc8\0\x08\0"[..], &2.5f64.to_le_bytes()].concat();
    /// assert!(Sketch::from_datasketches(&kll, Import::default()).is_err());
    /// let digest = Sketch::from_datasketches(&kll, Import::default().values(ValueType::Double))?;
    /// assert_eq!(digest.as_quantiles().and_then(|it| it.quantile(0.5)), Some(2.5));
    /// # Ok::<(), nigh::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if [`Import::values`] is needed and is missing or
    /// impossible, [`Mismatch`](ErrorKind::Mismatch) for another family or seed,
    /// [`UnsupportedVersion`](ErrorKind::UnsupportedVersion) for an unknown serial version,
    /// [`Corrupt`](ErrorKind::Corrupt) for other bytes and for damage that shows without a checksum, and
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
    pub fn from_datasketches(image: &[u8], import: Import) -> Result<Self> {
        let (rule, values) = (import.items.unwrap_or(ItemRule::Unknown), import.values);
        match Family::of(image) {
            Some(Family::Hll) => {
                HyperLogLog::from_datasketches(image)?.with_items(rule).map(Self::from)
            }
            Some(Family::Theta) => {
                Theta::from_datasketches(image)?.with_items(rule).map(Self::from)
            }
            Some(Family::Kll) => t_digest::kll::read(image, values).map(Self::from),
            Some(Family::TDigest) => t_digest::datasketches::read(image, values).map(Self::from),
            Some(Family::FrequentItems) => {
                let implied = match rule {
                    ItemRule::Text => Some(ValueType::String),
                    ItemRule::Integers => Some(ValueType::Long),
                    ItemRule::Unknown => None,
                };
                top_k::datasketches::read(image, values.or(implied)).map(Self::from)
            }
            Some(Family::Other(_)) | None => Err(not_an_image(image)),
        }
    }

    /// Its image for Apache DataSketches.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) unless it is a Theta sketch, a t-digest or a HyperLogLog in the
    /// DataSketches layout, and [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
    pub fn to_datasketches(&self) -> Result<Vec<u8>> {
        let message = match self {
            Self::DataSketchesHyperLogLog(sketch) => return Ok(sketch.to_datasketches()),
            Self::Theta(sketch) => return Ok(sketch.to_datasketches()),
            Self::TDigest(digest) => return digest.to_datasketches(),
            Self::RedisTDigest(digest) => return TDigest::from_redis(digest)?.to_datasketches(),
            Self::HyperLogLog(_) | Self::RedisHyperLogLog(_) => format!(
                "a {} hyperloglog has another hash than DataSketches: build it with the layout datasketches",
                self.layout()
            ),
            Self::Windowed(_) => "a DataSketches image has no window: first make a plain sketch, with merged or WINDOW.STORE".into(),
            _ => format!(
                "only a hyperloglog, a theta sketch or a t-digest has a DataSketches image, and not a {}",
                self.kind()
            ),
        };
        Err(Error::new(ErrorKind::Mismatch, message))
    }
}
