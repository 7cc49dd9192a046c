//! What a ring has for knowing the type of its panes.

use std::time::Duration;

use super::super::stored::{Stored, Tagged, file_methods, read_image};
use super::super::{Sketch, Summary, Variant, WINDOWED_TAG};
use super::{Pane, Windowed};
#[cfg(doc)]
use crate::ErrorKind;
use crate::codec::{Body, Writer, file};
use crate::error::require_same;
use crate::{
    CountMin, Error, HyperLogLog, Kind, Layout, Result, TDigest, Theta, TopK, datasketches,
};

impl Variant for Sketch {
    fn of(sketch: &Sketch) -> Option<&Self> {
        Some(sketch)
    }

    #[inline]
    fn of_mut(sketch: &mut Sketch) -> Option<&mut Self> {
        Some(sketch)
    }
}

impl Pane for Sketch {
    fn unwrapped(sketch: Sketch) -> Self {
        sketch
    }
}

macro_rules! panes {
    ($($layout:ident $kind:ident $type:ty,)+) => {$(
        impl Pane for $type {
            fn unwrapped(sketch: Sketch) -> Self {
                sketch.try_into().expect("the panes are of one type")
            }
        }

        impl Tagged for Windowed<$type> {
            fn tag(&self) -> u8 {
                WINDOWED_TAG
            }

            fn write(&self, out: &mut Writer<'_>) {
                self.write_body(out);
            }

            fn from_sketch(sketch: Sketch) -> Result<Self> {
                let any = Windowed::<Sketch>::try_from(sketch)?;
                require_same("kind", Kind::$kind, any.pane_kind())?;
                require_same("layout", Layout::$layout, any.template().layout())?;
                Ok(Self::over(any.ring))
            }
        }

        file_methods!(Windowed<$type>);

        impl From<Windowed<$type>> for Sketch {
            fn from(windowed: Windowed<$type>) -> Self {
                Windowed::<Sketch>::over(windowed.ring).into()
            }
        }

        impl TryFrom<Sketch> for Windowed<$type> {
            type Error = Error;

            fn try_from(sketch: Sketch) -> Result<Self> {
                Self::from_sketch(sketch)
            }
        }
    )+};
}

panes! {
    Native HyperLogLog HyperLogLog,
    DataSketches HyperLogLog datasketches::HyperLogLog,
    Native Theta Theta,
    Native CountMin CountMin,
    Native TopK TopK,
    Native TDigest TDigest,
}

/// The number of events, and their weight.
fn unweighted<T>(events: &[T]) -> (u64, u64) {
    (events.len() as u64, events.len() as u64)
}

fn weighted<T>(events: &[(T, u64)]) -> (u64, u64) {
    (events.len() as u64, events.iter().map(|(_, weight)| *weight).fold(0, u64::saturating_add))
}

/// `insert` and `insert_many`, given the outcome of the pane's own as a `Result`.
macro_rules! item_methods {
    ($($type:ty: $result:expr,)+) => {$(
        impl Windowed<$type> {
            /// Adds an item that came at `time`, in milliseconds since 1970.
            ///
            /// # Errors
            ///
            /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a [wrong time](crate::TimeFault),
            /// [`OutOfMemory`](ErrorKind::OutOfMemory) if a new pane's memory is refused,
            /// [`Overflow`](ErrorKind::Overflow) if the window's total would pass 2^63 - 1, and any error
            /// of the pane's own method.
            #[inline]
            pub fn insert(&mut self, time: u64, item: impl AsRef<[u8]>) -> Result<()> {
                self.guarded(time, (1, 1), |pane| $result(pane.insert(item)).map(drop))
            }

            /// Adds items that all came at `time`.
            ///
            /// # Errors
            ///
            /// As [`insert`](Self::insert).
            pub fn insert_many<T: AsRef<[u8]>>(&mut self, time: u64, items: &[T]) -> Result<()> {
                self.guarded(time, unweighted(items), |pane| $result(pane.insert_many(items)).map(drop))
            }
        }
    )+};
}

macro_rules! weight_methods {
    ($($type:ident $result:expr,)+) => {$(
        impl Windowed<$type> {
            /// Counts each item as often as its weight says.
            ///
            /// # Errors
            ///
            /// As [`insert`](Self::insert).
            pub fn insert_weighted_many<T: AsRef<[u8]>>(
                &mut self,
                time: u64,
                items: &[(T, u64)],
            ) -> Result<()> {
                self.guarded(time, weighted(items), |pane| $result(pane.insert_weighted_many(items)))
            }
        }
    )+};
}

item_methods! {
    HyperLogLog: Result::from,
    datasketches::HyperLogLog: Result::from,
    Theta: Result::from,
    CountMin: Ok,
    TopK: Result::from,
}

weight_methods! {
    CountMin Ok,
    TopK Result::from,
}

impl Windowed<TDigest> {
    /// Adds a finite value that came at `time`, in milliseconds since 1970.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a [wrong time](crate::TimeFault), and any error
    /// of [`TDigest::insert`].
    #[inline]
    pub fn insert(&mut self, time: u64, value: f64) -> Result<()> {
        self.guarded(time, (1, 1), |pane| pane.insert(value))
    }

    /// Adds values that all came at `time`.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_many(&mut self, time: u64, values: &[f64]) -> Result<()> {
        self.guarded(time, unweighted(values), |pane| pane.insert_many(values))
    }

    /// As [`insert_many`](Self::insert_many), with weights.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_weighted_many(&mut self, time: u64, values: &[(f64, u64)]) -> Result<()> {
        self.guarded(time, weighted(values), |pane| pane.insert_weighted_many(values))
    }
}

impl Windowed<CountMin> {
    /// How often the item came in the window, once the clock reads `now`. That is the count of
    /// [`merged`](Self::merged), from the item's own counters alone. A clock that is behind its own
    /// [`time`](Self::time) has stepped back, and gets the window of that time. To ask about the past,
    /// use [`count_last`](Self::count_last).
    pub fn count(&self, now: u64, item: impl AsRef<[u8]>) -> u64 {
        self.count_many(now, &[item])[0]
    }

    /// [`count`](Self::count) for each item.
    pub fn count_many<T: AsRef<[u8]>>(&self, now: u64, items: &[T]) -> Vec<u64> {
        let counts = self.ring.counts(now.max(self.time()), None, items);
        counts.and_then(Result::ok).expect("its panes count")
    }

    /// The counts of [`merged_last`](Self::merged_last).
    ///
    /// # Errors
    ///
    /// As that.
    pub fn count_last<T: AsRef<[u8]>>(
        &self,
        time: u64,
        last: Duration,
        items: &[T],
    ) -> Result<Vec<u64>> {
        self.ring.counts(time, Some(last), items).expect("its panes count")
    }
}

impl Windowed {
    /// The counts of a ring of Count-Min sketches, or `None` for another kind.
    #[doc(hidden)]
    pub fn counts_within<T: AsRef<[u8]>>(
        &self,
        time: u64,
        last: Option<Duration>,
        items: &[T],
    ) -> Option<Result<Vec<u64>>> {
        self.ring.counts(time, last, items)
    }

    /// About the memory that it takes once every pane is full.
    #[doc(hidden)]
    pub fn full_bytes(&self) -> u64 {
        let panes = u64::from(self.window().panes());
        (super::panes::full_bytes(&self.ring.empty) as u64).saturating_mul(panes + 2)
    }
}
