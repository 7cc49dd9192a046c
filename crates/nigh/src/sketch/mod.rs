//! The list of all sketches, and what they have in common.

use std::fmt;

use crate::codec::image::Image;
use crate::codec::{Reader, Writer, file};
use crate::summary::State;
use crate::{Error, ErrorKind, Result, Summary, redis};

/// What a type supplies to become a [`Sketch`].
pub(crate) trait Stored: Sized {
    /// Writes everything that later behaviour depends on, so that a copy continues identically.
    fn write_body(&self, out: &mut Writer);
    /// Must refuse whatever would make a later call panic, hang or allocate without bound.
    fn read_body(input: &mut Reader<'_>) -> Result<Self>;
    /// Hosts call this around every write, so it must not walk the contents.
    fn heap_bytes(&self) -> usize;
    fn state(&self) -> State;
}

/// A sort of sketch, in either [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// [`Bloom`](crate::Bloom).
    Bloom,
    /// [`ScalableBloom`](crate::ScalableBloom) or [`redis::Bloom`].
    ScalableBloom,
    /// [`CountingBloom`](crate::CountingBloom).
    CountingBloom,
    /// [`Bloomier`](crate::Bloomier).
    Bloomier,
    /// [`Cuckoo`](crate::Cuckoo) or [`redis::Cuckoo`].
    Cuckoo,
    /// [`HyperLogLog`](crate::HyperLogLog) or [`redis::HyperLogLog`].
    HyperLogLog,
    /// [`CountMin`](crate::CountMin) or [`redis::CountMin`].
    CountMin,
    /// [`TopK`](crate::TopK) or [`redis::TopK`].
    TopK,
    /// [`TDigest`](crate::TDigest) or [`redis::TDigest`].
    TDigest,
}

impl Kind {
    /// The name that commands and reports use, such as `count-min`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bloom => "bloom",
            Self::ScalableBloom => "scalable-bloom",
            Self::CountingBloom => "counting-bloom",
            Self::Bloomier => "bloomier",
            Self::Cuckoo => "cuckoo",
            Self::HyperLogLog => "hyperloglog",
            Self::CountMin => "count-min",
            Self::TopK => "top-k",
            Self::TDigest => "t-digest",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How a sketch hashes items and lays out its state. Sketches of different layouts never combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// The types at the top of this crate.
    Native,
    /// The types in [`redis`].
    Redis,
}

impl Layout {
    /// `native` or `redis`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Redis => "redis",
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Writes the methods that [`Sketch`] and each of its types share, on top of `tag`, `write_body`,
/// `memory_bytes` and `TryFrom<Sketch>`.
macro_rules! file_methods {
    ($type:ty) => {
        impl $type {
            /// The sketch file: versioned, checksummed, the same on every platform, and compressed
            /// where that makes it smaller.
            pub fn to_bytes(&self) -> Vec<u8> {
                file::to_bytes(self.tag(), |out| self.write_body(out))
            }

            /// Reads a sketch file. Damaged bytes, or a sketch of another type, give an error.
            /// For files from strangers, see [`with_memory_budget`](crate::with_memory_budget).
            pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
                Self::from_sketch(file::from_bytes(bytes)?)
            }

            /// Like `clone`, but gives an error when memory runs out.
            pub fn try_clone(&self) -> Result<Self> {
                let mut image = self.image();
                let len = image.remaining() as u64;
                Self::from_sketch(file::read_image(&mut image, len)?)
            }

            #[doc(hidden)]
            pub fn image(&self) -> Image {
                file::to_image(self.tag(), |out| self.write_body(out))
            }
        }

        /// As the bytes of the sketch file.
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

macro_rules! sketches {
    ($($tag:literal $variant:ident($type:ty): $layout:ident $kind:ident,)+) => {
        /// Any sketch, for code that learns the type from a file.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Sketch {
            $(
                #[doc = concat!("A `", stringify!($kind), "` in the `", stringify!($layout), "` layout.")]
                $variant(Box<$type>),
            )+
        }

        impl Sketch {
            /// The sort of sketch.
            pub fn kind(&self) -> Kind {
                match self { $(Self::$variant(_) => Kind::$kind,)+ }
            }

            /// How it hashes and stores.
            pub fn layout(&self) -> Layout {
                match self { $(Self::$variant(_) => Layout::$layout,)+ }
            }

            /// The memory that it takes.
            #[inline]
            pub fn memory_bytes(&self) -> usize {
                match self { $(Self::$variant(sketch) => sketch.memory_bytes(),)+ }
            }

            /// Its size, fill, present error and parameters. This may read the whole sketch.
            pub fn summary(&self) -> Summary {
                match self { $(Self::$variant(sketch) => sketch.summary(),)+ }
            }

            fn tag(&self) -> u8 {
                match self { $(Self::$variant(_) => $tag,)+ }
            }

            fn write_body(&self, out: &mut Writer) {
                match self { $(Self::$variant(sketch) => sketch.write_body(out),)+ }
            }

            pub(crate) fn read_body(tag: u8, input: &mut Reader<'_>) -> Result<Self> {
                match tag {
                    $($tag => <$type as Stored>::read_body(input).map(Self::from),)+
                    _ => Err(Error::new(
                        ErrorKind::UnsupportedVersion,
                        format!("the sketch is of kind {tag}, which this release does not know"),
                    )),
                }
            }

            fn from_sketch(sketch: Self) -> Result<Self> {
                Ok(sketch)
            }
        }

        file_methods!(Sketch);

        $(
            file_methods!($type);

            impl $type {
                /// The memory that it takes.
                #[inline]
                pub fn memory_bytes(&self) -> usize {
                    size_of::<Self>() + self.heap_bytes()
                }

                /// Its size, fill, present error and parameters. This may read the whole sketch.
                pub fn summary(&self) -> Summary {
                    let State { items, fill, error, parameters } = self.state();
                    let (kind, layout) = (Kind::$kind, Layout::$layout);
                    Summary { kind, layout, bytes: self.memory_bytes(), items, fill, error, parameters }
                }

                fn tag(&self) -> u8 {
                    $tag
                }

                fn from_sketch(sketch: Sketch) -> Result<Self> {
                    match sketch {
                        Sketch::$variant(sketch) => Ok(*sketch),
                        other => Err(other.is_not(Layout::$layout, Kind::$kind)),
                    }
                }
            }

            impl From<$type> for Sketch {
                fn from(sketch: $type) -> Self {
                    Self::$variant(Box::new(sketch))
                }
            }

            impl TryFrom<Sketch> for $type {
                type Error = Error;

                fn try_from(sketch: Sketch) -> Result<Self> {
                    Self::from_sketch(sketch)
                }
            }
        )+
    };
}

// The numbers are stored in files: add to them, and never change one.
sketches! {
    1 Bloom(crate::Bloom): Native Bloom,
    2 ScalableBloom(crate::ScalableBloom): Native ScalableBloom,
    3 CountingBloom(crate::CountingBloom): Native CountingBloom,
    4 Bloomier(crate::Bloomier): Native Bloomier,
    5 Cuckoo(crate::Cuckoo): Native Cuckoo,
    6 HyperLogLog(crate::HyperLogLog): Native HyperLogLog,
    7 CountMin(crate::CountMin): Native CountMin,
    8 TopK(crate::TopK): Native TopK,
    9 TDigest(crate::TDigest): Native TDigest,
    130 RedisBloom(redis::Bloom): Redis ScalableBloom,
    133 RedisCuckoo(redis::Cuckoo): Redis Cuckoo,
    134 RedisHyperLogLog(redis::HyperLogLog): Redis HyperLogLog,
    135 RedisCountMin(redis::CountMin): Redis CountMin,
    136 RedisTopK(redis::TopK): Redis TopK,
    137 RedisTDigest(redis::TDigest): Redis TDigest,
}

impl Sketch {
    fn is_not(&self, layout: Layout, kind: Kind) -> Error {
        let (our_layout, our_kind) = (self.layout(), self.kind());
        let message =
            format!("expected a {layout} {kind} sketch, and found a {our_layout} {our_kind}");
        Error::new(ErrorKind::Mismatch, message)
    }
}
