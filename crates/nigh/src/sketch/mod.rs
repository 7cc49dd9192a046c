//! The list of all sketches, and what they have in common. A new kind is a row in each of the two
//! lists at the end.

mod abilities;
mod combine;
mod contents;
mod distance;
mod either;
mod exchange;
mod feed;
mod groups;
mod item_rule;
mod limiter;
mod spec;
mod stored;
mod summary;
mod timed;
mod union;
mod view;
mod windowed;

use std::fmt;
use std::str::FromStr;

use self::abilities::{Abilities, ability};
pub use self::contents::Contents;
pub use self::either::Either;
pub use self::exchange::Import;
pub use self::feed::{Feed, Hashed, ItemHasher, Repeats, Rows, Target};
use self::feed::{Intake, News, Run, Takes};
pub use self::groups::Groups;
pub use self::spec::{Collector, Spec};
use self::stored::{EXTENDED, Tagged, file_methods, read_fields};
pub use self::stored::{Stored, read_image};
pub(crate) use self::stored::{collection_file_methods, serde_as_file};
pub use self::summary::Summary;
use self::timed::Timed;
pub use self::union::Union;
pub use self::view::SketchView;
pub use self::windowed::{Pane, Windowed};
use crate::cells::Cells;
use crate::codec::{Body, Reader, Writer, file};
use crate::{
    DistinctCount, Error, ErrorDetail, ErrorKind, Frequency, Insert, Lookup, Membership, Quantiles,
    RankedItems, Remove, Result, datasketches, redis, vector,
};

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal,)+) => {
        /// A sort of sketch, in any [`Layout`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Kind {
            $($(#[$doc])* $kind,)+
        }

        /// [`Kind`] for nigh's own crates, whose matches need no wildcard and so cannot miss one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ExhaustiveKind {
            $($(#[$doc])* $kind,)+
        }

        impl Kind {
            /// Every kind. Later releases add to the end.
            pub const ALL: &'static [Self] = &[$(Self::$kind),+];

            /// The name that commands and reports use, such as `count-min`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)+ }
            }

            #[doc(hidden)]
            pub fn exhaustive(self) -> ExhaustiveKind {
                match self { $(Self::$kind => ExhaustiveKind::$kind,)+ }
            }
        }
    };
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
    /// The HyperLogLog in [`datasketches`].
    DataSketches,
}

impl Layout {
    /// Every layout.
    pub const ALL: &'static [Self] = &[Self::Native, Self::Redis, Self::DataSketches];

    /// `native`, `redis` or `datasketches`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Redis => "redis",
            Self::DataSketches => "datasketches",
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The choice with this name, in any letter case.
fn named<T: Copy + fmt::Display>(what: &str, choices: &[T], name: &str) -> Result<T> {
    let names = Vec::from_iter(choices.iter().map(T::to_string));
    let place = names.iter().position(|known| known.eq_ignore_ascii_case(name));
    place.map(|place| choices[place]).ok_or_else(|| {
        Error::invalid(format!("there is no {what} {name:?}: choose from {}", names.join(", ")))
    })
}

/// From its [`name`](Kind::name), in any letter case.
impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("kind", Self::ALL, name)
    }
}

/// From its [`name`](Layout::name), in any letter case.
impl FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("layout", Self::ALL, name)
    }
}

/// One of the types that a [`Sketch`] can hold.
pub trait Variant: Sized {
    /// The sketch, if it is of this type.
    fn of(sketch: &Sketch) -> Option<&Self>;
    /// The sketch, if it is of this type.
    fn of_mut(sketch: &mut Sketch) -> Option<&mut Self>;
}

macro_rules! summary_methods {
    // It has them for every type of pane.
    (Windowed, $($rest:tt)+) => {};
    ($variant:ident, $type:ty, $layout:ident, $kind:ident) => {
        impl $type {
            /// The memory that it takes.
            #[inline]
            pub fn memory_bytes(&self) -> usize {
                size_of::<Self>() + self.heap_bytes()
            }

            /// Its size, fill, present error and parameters. This may read the whole sketch.
            pub fn summary(&self) -> Summary {
                self.state().into_summary(Kind::$kind, Layout::$layout, self.memory_bytes())
            }
        }
    };
}

macro_rules! sketches {
    ($($tag:literal $variant:ident($type:ty): $layout:ident $kind:ident [$($trait:ident),*],)+) => {
        /// Any sketch, for code that learns the type from a file.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Sketch {
            $(
                #[doc = concat!("A `", stringify!($kind), "` in the `", stringify!($layout), "` layout.")]
                $variant(Box<$type>),
            )+
        }

        impl Kind {
            /// Whether there is a type of this kind in that layout.
            pub fn has_layout(self, layout: Layout) -> bool {
                [$((Self::$kind, Layout::$layout)),+].contains(&(self, layout))
            }
        }

        impl Sketch {
            /// The sort of sketch.
            #[inline]
            pub fn kind(&self) -> Kind {
                match self { $(Self::$variant(_) => Kind::$kind,)+ }
            }

            /// How it hashes and stores.
            #[inline]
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

            /// The sketch, if it takes items.
            #[inline]
            pub fn as_insert(&mut self) -> Option<&mut dyn Insert> {
                match self { $(Self::$variant(sketch) => sketch.as_insert(),)+ }
            }

            /// The sketch, if it is a filter.
            #[inline]
            pub fn as_membership(&self) -> Option<&dyn Membership> {
                match self { $(Self::$variant(sketch) => sketch.as_membership(),)+ }
            }

            /// The sketch, if it counts items.
            #[inline]
            pub fn as_frequency(&self) -> Option<&dyn Frequency> {
                match self { $(Self::$variant(sketch) => sketch.as_frequency(),)+ }
            }

            /// The sketch, if it counts distinct items.
            pub fn as_distinct_count(&self) -> Option<&dyn DistinctCount> {
                match self { $(Self::$variant(sketch) => sketch.as_distinct_count(),)+ }
            }

            /// The sketch, if it lists the heaviest items.
            pub fn as_ranked_items(&self) -> Option<&dyn RankedItems> {
                match self { $(Self::$variant(sketch) => sketch.as_ranked_items(),)+ }
            }

            /// The sketch, if it gives quantiles.
            pub fn as_quantiles(&self) -> Option<&dyn Quantiles> {
                match self { $(Self::$variant(sketch) => sketch.as_quantiles(),)+ }
            }

            /// The sketch, if it maps items to numbers.
            pub fn as_lookup(&self) -> Option<&dyn Lookup> {
                match self { $(Self::$variant(sketch) => sketch.as_lookup(),)+ }
            }

            /// The sketch, if items can be taken out of it.
            pub fn as_remove(&mut self) -> Option<&mut dyn Remove> {
                match self { $(Self::$variant(sketch) => sketch.as_remove(),)+ }
            }

            /// Whether it holds nothing.
            pub fn is_empty(&self) -> bool {
                match self { $(Self::$variant(sketch) => sketch.is_empty(),)+ }
            }

            /// The seed for [`Rows::hashes`](crate::Rows::hashes), if it can use those.
            pub fn item_seed(&self) -> Option<u64> {
                match self { $(Self::$variant(sketch) => sketch.item_seed(),)+ }
            }

            /// What can hash its items on other threads, if it needs nothing else of them.
            pub fn item_hasher(&self) -> Option<ItemHasher> {
                match self { $(Self::$variant(sketch) => sketch.item_hasher(),)+ }
            }

            /// Adds one item, faster than [`add_rows`](Self::add_rows) does. A Bloom filter tells whether
            /// it was new.
            ///
            /// # Errors
            ///
            /// As `add_rows`, for one row that has no time.
            #[inline(always)]
            pub fn add_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
                // The quickest kind would feel the jump through a table.
                if let Self::Bloom(filter) = self {
                    return Ok(Some(filter.insert(item)));
                }
                self.take_item(item)
            }

            #[inline(never)]
            fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
                match self { $(Self::$variant(sketch) => sketch.take_item(item),)+ }
            }

            #[inline]
            pub(crate) fn takes(&self) -> Takes {
                match self { $(Self::$variant(sketch) => sketch.takes(),)+ }
            }

            pub(crate) fn take(&mut self, run: Run<'_>, news: News<'_>) -> Result<()> {
                match self { $(Self::$variant(sketch) => Intake::take(&mut **sketch, run, news),)+ }
            }

            #[inline]
            fn as_timed(&self) -> Option<&dyn Timed> {
                match self { $(Self::$variant(sketch) => sketch.as_timed(),)+ }
            }

            pub(crate) fn as_timed_mut(&mut self) -> Option<&mut dyn Timed> {
                match self { $(Self::$variant(sketch) => sketch.as_timed_mut(),)+ }
            }

            /// Whether it could be emptied.
            fn try_clear(&mut self) -> bool {
                match self { $(Self::$variant(sketch) => sketch.try_clear(),)+ }
            }

            fn reads(&self, item: &[u8], visit: impl FnMut(&Cells<u8>, usize)) {
                match self { $(Self::$variant(sketch) => sketch.item_reads(item, visit),)+ }
            }

            /// `None` unless both are of one type, and that merges.
            fn try_merge(&mut self, other: &Self) -> Option<Result<()>> {
                match self { $(Self::$variant(sketch) => sketch.try_merge(other.downcast_ref()?),)+ }
            }

            fn try_empty_like(&self) -> Option<Result<Self>> {
                Some(match self { $(Self::$variant(sketch) => sketch.try_empty_like()?.map(Self::from),)+ })
            }

            fn read_body(tag: u8, input: &mut Reader<'_>) -> Result<Self> {
                match tag & !EXTENDED {
                    $($tag => read_fields::<$type>(tag, input).map(Self::from),)+
                    PROFILE_TAG => {
                        Err(Error::new(ErrorKind::Mismatch, "the file holds the profile of a table"))
                    }
                    GROUPS_TAG => Err(Error::new(
                        ErrorKind::Mismatch,
                        "the file holds a sketch for each of several groups",
                    )),
                    _ => Err(Error::new(
                        ErrorKind::UnsupportedVersion,
                        format!("the sketch is of kind {tag}, which this release does not know"),
                    )),
                }
            }
        }

        impl Tagged for Sketch {
            fn tag(&self) -> u8 {
                match self { $(Self::$variant(sketch) => sketch.tag(),)+ }
            }

            fn write(&self, out: &mut Writer<'_>) {
                match self { $(Self::$variant(sketch) => Tagged::write(&**sketch, out),)+ }
            }

            fn from_sketch(sketch: Self) -> Result<Self> {
                Ok(sketch)
            }
        }

        file_methods!(Sketch);

        $(
            file_methods!($type);

            summary_methods!($variant, $type, $layout, $kind);

            impl Abilities for $type {
                $(ability!($trait);)*
            }

            impl Tagged for $type {
                fn tag(&self) -> u8 {
                    if self.is_extended() { $tag | EXTENDED } else { $tag }
                }

                fn write(&self, out: &mut Writer<'_>) {
                    self.write_body(out);
                    if self.is_extended() {
                        self.write_extension(out);
                    }
                }

                fn from_sketch(sketch: Sketch) -> Result<Self> {
                    match sketch {
                        Sketch::$variant(sketch) => Ok(*sketch),
                        other => Err(other.is_not(Layout::$layout, Kind::$kind)),
                    }
                }
            }

            impl Variant for $type {
                #[inline]
                fn of(sketch: &Sketch) -> Option<&Self> {
                    if let Sketch::$variant(sketch) = sketch { Some(sketch) } else { None }
                }

                #[inline]
                fn of_mut(sketch: &mut Sketch) -> Option<&mut Self> {
                    if let Sketch::$variant(sketch) = sketch { Some(sketch) } else { None }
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

impl Sketch {
    #[doc(hidden)]
    #[inline]
    pub fn downcast_ref<T: Variant>(&self) -> Option<&T> {
        T::of(self)
    }

    /// An empty sketch with the same parameters and seed, whose window has no time yet.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a Bloomier filter, which takes no items, and
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
    pub fn empty_like(&self) -> Result<Self> {
        self.try_empty_like().unwrap_or_else(|| {
            let mut copy = self.try_clone()?;
            if copy.reset() { Ok(copy) } else { Err(self.refusal("cannot be emptied")) }
        })
    }

    /// Forgets its items and its time, and tells whether it could.
    fn reset(&mut self) -> bool {
        self.as_timed_mut().into_iter().for_each(|it| it.timeline_mut().restart());
        self.try_clear()
    }

    #[cold]
    pub(crate) fn refusal(&self, complaint: &str) -> Error {
        let (layout, kind) = (self.layout(), self.answering_kind());
        Error::invalid(format!("a {layout} {kind} sketch {complaint}"))
    }

    /// Starts fetching what a call with this item will read, and tells whether its kind can.
    #[doc(hidden)]
    pub fn prefetch(&self, item: &[u8]) -> bool {
        if let Self::RateLimiter(limiter) = self {
            limiter.prefetch(item);
            return true;
        }
        if self.as_membership().is_none() {
            return self.as_frequency().is_some_and(|counts| counts.prefetch_counters(item));
        }
        self.reads(item, |cells, start| vector::prefetch(cells, start));
        true
    }

    fn is_not(&self, layout: Layout, kind: Kind) -> Error {
        let (our_layout, our_kind) = (self.layout(), self.kind());
        let message =
            format!("expected a {layout} {kind} sketch, and found a {our_layout} {our_kind}");
        let (property, ours, theirs) = match kind == our_kind {
            true => ("layout", layout.name().into(), our_layout.name().into()),
            false => ("kind", kind.name().into(), our_kind.name().into()),
        };
        Error::new(ErrorKind::Mismatch, message).with(ErrorDetail::Difference {
            property,
            ours,
            theirs,
        })
    }
}

kinds! {
    /// [`Bloom`](crate::Bloom).
    Bloom = "bloom",
    /// [`ScalableBloom`](crate::ScalableBloom) or [`redis::Bloom`].
    ScalableBloom = "scalable-bloom",
    /// [`CountingBloom`](crate::CountingBloom).
    CountingBloom = "counting-bloom",
    /// [`Bloomier`](crate::Bloomier).
    Bloomier = "bloomier",
    /// [`Cuckoo`](crate::Cuckoo) or [`redis::Cuckoo`].
    Cuckoo = "cuckoo",
    /// [`HyperLogLog`](crate::HyperLogLog), [`redis::HyperLogLog`] or [`datasketches::HyperLogLog`].
    HyperLogLog = "hyperloglog",
    /// [`CountMin`](crate::CountMin) or [`redis::CountMin`].
    CountMin = "count-min",
    /// [`TopK`](crate::TopK) or [`redis::TopK`].
    TopK = "top-k",
    /// [`TDigest`](crate::TDigest) or [`redis::TDigest`].
    TDigest = "t-digest",
    /// [`Theta`](crate::Theta).
    Theta = "theta",
    /// [`Windowed`], with panes of any kind.
    Windowed = "windowed",
    /// [`RecentFilter`](crate::RecentFilter).
    RecentFilter = "recent-filter",
    /// [`RateLimiter`](crate::RateLimiter).
    RateLimiter = "rate-limiter",
}

const WINDOWED_TAG: u8 = 11;
/// That of a file of [`Groups`], which is no sketch.
const GROUPS_TAG: u8 = 63;
/// Nor is a [`Profile`](crate::Profile).
pub(crate) const PROFILE_TAG: u8 = 62;

// The numbers are stored in files: add to them, and never change one. Each type is also `Intake`.
sketches! {
    1 Bloom(crate::Bloom): Native Bloom [Insert, Membership, Merge],
    2 ScalableBloom(crate::ScalableBloom): Native ScalableBloom [Insert, Membership, Merge],
    3 CountingBloom(crate::CountingBloom): Native CountingBloom [Insert, Membership, Frequency, Remove, Merge],
    4 Bloomier(crate::Bloomier): Native Bloomier [Membership, Lookup],
    5 Cuckoo(crate::Cuckoo): Native Cuckoo [Insert, Membership, Frequency, Remove],
    6 HyperLogLog(crate::HyperLogLog): Native HyperLogLog [Insert, DistinctCount, Merge],
    7 CountMin(crate::CountMin): Native CountMin [Insert, Frequency, Merge],
    8 TopK(crate::TopK): Native TopK [Insert, Frequency, RankedItems, Merge],
    9 TDigest(crate::TDigest): Native TDigest [Quantiles, Merge],
    10 Theta(crate::Theta): Native Theta [Insert, DistinctCount, Merge],
    11 Windowed(Windowed): Native Windowed [Insert, Timed, Merge],
    12 RecentFilter(crate::RecentFilter): Native RecentFilter [Insert, Membership, Timed],
    13 RateLimiter(crate::RateLimiter): Native RateLimiter [Insert],
    14 DataSketchesHyperLogLog(datasketches::HyperLogLog): DataSketches HyperLogLog [Insert, DistinctCount, Merge],
    130 RedisBloom(redis::Bloom): Redis ScalableBloom [Insert, Membership, Merge],
    133 RedisCuckoo(redis::Cuckoo): Redis Cuckoo [Insert, Membership, Frequency, Remove],
    134 RedisHyperLogLog(redis::HyperLogLog): Redis HyperLogLog [Insert, DistinctCount, Merge],
    135 RedisCountMin(redis::CountMin): Redis CountMin [Insert, Frequency, Merge],
    136 RedisTopK(redis::TopK): Redis TopK [Insert, Frequency, RankedItems],
    137 RedisTDigest(redis::TDigest): Redis TDigest [Quantiles, Merge],
}

/// Threads may share and exchange all of them.
const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(Sketch, SketchView<'_>, Groups, crate::AtomicBloom)>();
    shared::<(crate::Spec, crate::Collector, crate::Feed, crate::Rows<'_>, Error)>();
};
