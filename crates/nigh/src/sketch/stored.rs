//! The sketch file of any type.

use std::io::{self, Read, Write};

use super::Sketch;
use crate::codec::image::Image;
use crate::codec::{Body, Reader, Writer, file};
use crate::traits::sealed::Sealed;
use crate::{Result, Summary};

/// A sketch that has a file: every type but [`AtomicBloom`](crate::AtomicBloom), and [`Sketch`].
/// Each also has these as methods of its own, where they are described in full.
///
/// ```
/// fn copy_of<S: nigh::Stored>(sketch: &S) -> Result<S, Box<dyn std::error::Error>> {
///     let mut file = Vec::new();
///     sketch.write_to(&mut file)?;
///     Ok(S::read_from(&file[..])?)
/// }
/// let counter = nigh::HyperLogLog::default();
/// assert_eq!(copy_of(&counter)?, counter);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Stored: Sealed + Clone + PartialEq + Into<Sketch> {
    /// See [`Sketch::to_bytes`].
    fn to_bytes(&self) -> Vec<u8>;

    /// Reads a sketch file.
    ///
    /// # Errors
    ///
    /// See [`Sketch::from_bytes`].
    fn from_bytes(bytes: &[u8]) -> Result<Self>;

    /// Writes the sketch file.
    ///
    /// # Errors
    ///
    /// See [`Sketch::write_to`].
    fn write_to(&self, out: impl Write) -> io::Result<()>;

    /// Reads one sketch file, and nothing after it.
    ///
    /// # Errors
    ///
    /// See [`Sketch::read_from`].
    fn read_from(input: impl Read) -> Result<Self>;

    /// See [`Sketch::summary`].
    fn summary(&self) -> Summary;
}

/// The bit of a tag which says that [more fields](Body::is_extended) follow.
pub(super) const EXTENDED: u8 = 64;

pub(super) fn read_fields<S: Body>(tag: u8, input: &mut Reader<'_>) -> Result<S> {
    let mut sketch = S::read_body(input)?;
    match tag & EXTENDED {
        0 => sketch.check_unextended()?,
        _ => sketch.read_extension(input)?,
    }
    Ok(sketch)
}

/// What [`file_methods`] builds on.
pub(super) trait Tagged: Sized {
    fn tag(&self) -> u8;
    fn write(&self, out: &mut Writer<'_>);
    fn from_sketch(sketch: Sketch) -> Result<Self>;

    fn to_image(&self) -> Image {
        file::to_image(self.tag(), |out| self.write(out))
    }
}

/// Decodes the `len` bytes of an [`Image`] straight into the sketch's own arrays.
///
/// # Errors
///
/// As for [`Sketch::read_from`].
pub fn read_image(input: &mut dyn Read, len: u64) -> Result<Sketch> {
    file::read_image(input, len, Sketch::read_body)
}

/// The inherent methods, [`Stored`] and serde's traits, for a type that is [`Tagged`].
macro_rules! file_methods {
    ($type:ty) => {
        impl $type {
            /// The sketch file: versioned, checksummed, the same on every platform, and compressed
            /// where that makes it smaller.
            pub fn to_bytes(&self) -> Vec<u8> {
                file::to_bytes(self.tag(), |out| Tagged::write(self, out))
            }

            /// Writes what [`to_bytes`](Self::to_bytes) gives, without a copy of it in memory, and
            /// flushes. `out` needs no buffer.
            ///
            /// # Errors
            ///
            /// The first error of `out`, which may then hold a part of the file.
            pub fn write_to(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
                file::write_to(&mut out, self.tag(), |out| Tagged::write(self, out))
            }

            /// Reads a sketch file.
            ///
            /// # Errors
            ///
            /// [`Corrupt`](ErrorKind::Corrupt) for damaged bytes,
            /// [`UnsupportedVersion`](ErrorKind::UnsupportedVersion) for those of a newer release,
            /// [`Mismatch`](ErrorKind::Mismatch) for a sketch of another type, and
            /// [`OutOfMemory`](ErrorKind::OutOfMemory) beyond the
            /// [limit on decoding](crate#reading-untrusted-files).
            pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
                Self::from_sketch(file::from_bytes(bytes, Sketch::read_body)?)
            }

            /// Reads one sketch file, and nothing after it, without a copy of it in memory. The
            /// checksum is verified before this returns. `input` needs no buffer.
            ///
            /// # Errors
            ///
            /// [`Io`](ErrorKind::Io) if `input` fails, and otherwise as
            /// [`from_bytes`](Self::from_bytes).
            pub fn read_from(mut input: impl std::io::Read) -> Result<Self> {
                Self::from_sketch(file::read_from(&mut input, Sketch::read_body)?)
            }

            /// Like `clone`, but it does not abort when memory runs out.
            ///
            /// # Errors
            ///
            /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
            pub fn try_clone(&self) -> Result<Self> {
                let mut image = self.to_image();
                let len = image.remaining() as u64;
                Self::from_sketch(read_image(&mut image, len)?)
            }

            #[doc(hidden)]
            pub fn image(&self) -> $crate::codec::image::Image {
                self.to_image()
            }
        }

        impl $crate::traits::sealed::Sealed for $type {}

        impl Stored for $type {
            fn to_bytes(&self) -> Vec<u8> {
                <$type>::to_bytes(self)
            }

            fn from_bytes(bytes: &[u8]) -> Result<Self> {
                <$type>::from_bytes(bytes)
            }

            fn write_to(&self, out: impl std::io::Write) -> std::io::Result<()> {
                <$type>::write_to(self, out)
            }

            fn read_from(input: impl std::io::Read) -> Result<Self> {
                <$type>::read_from(input)
            }

            fn summary(&self) -> Summary {
                <$type>::summary(self)
            }
        }

        $crate::sketch::stored::serde_as_file!($type);
    };
}

/// The file methods of a type that holds many sketches under a tag of its own, from its `write` and `read`.
macro_rules! collection_file_methods {
    ($type:ty, $tag:ident) => {
        impl $type {
            /// Whether a file that begins so holds this type, and not one sketch. Six bytes tell.
            pub fn is_file(start: &[u8]) -> bool {
                matches!(start, [b'N', b'I', b'G', b'H', _, $tag, ..])
            }

            /// The file, in the envelope of a sketch file.
            pub fn to_bytes(&self) -> Vec<u8> {
                $crate::codec::file::to_bytes($tag, |out| self.write(out))
            }

            /// Writes what [`to_bytes`](Self::to_bytes) gives, and flushes.
            ///
            /// # Errors
            ///
            /// The first error of `out`.
            pub fn write_to(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
                $crate::codec::file::write_to(&mut out, $tag, |out| self.write(out))
            }

            /// Reads a file of this type.
            ///
            /// # Errors
            ///
            /// As [`Sketch::from_bytes`](crate::Sketch::from_bytes).
            pub fn from_bytes(bytes: &[u8]) -> $crate::Result<Self> {
                $crate::codec::file::from_bytes(bytes, Self::read)
            }

            /// Reads one such file, and nothing after it.
            ///
            /// # Errors
            ///
            /// As [`Sketch::read_from`](crate::Sketch::read_from).
            pub fn read_from(mut input: impl std::io::Read) -> $crate::Result<Self> {
                $crate::codec::file::read_from(&mut input, Self::read)
            }
        }

        $crate::sketch::serde_as_file!($type);
    };
}

macro_rules! serde_as_file {
    ($type:ty) => {
        /// As the bytes of its file.
        #[cfg(feature = "serde")]
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(&self.to_bytes())
            }
        }

        #[cfg(feature = "serde")]
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let bytes: Vec<u8> = serde_bytes::deserialize(deserializer)?;
                Self::from_bytes(&bytes).map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use collection_file_methods;
pub(super) use file_methods;
pub(crate) use serde_as_file;
