//! What to make: the one place that has the defaults of a sketch that is chosen at run time.

mod collector;
pub(crate) mod difference;
mod inversion;
mod recipes;

use std::fmt;

pub use self::collector::Collector;
use self::recipes::{Form, Recipe};
use crate::{
    DEFAULT_SEED, Error, ErrorDetail, HyperLogLog, ItemRule, Kind, Layout, Result, Sketch, TDigest,
    Window, Windowed, datasketches,
};

/// Where a filter that grows starts.
const DEFAULT_CAPACITY: u64 = 1_000_000;
const DEFAULT_K: u32 = 10;
const DEFAULT_PROBABILITY: f64 = 0.01;

/// A sketch to be made: its kind, and whatever the user has chosen. Everything else has a default, so
/// the same choices give the same sketch in Rust, on the command line and in Python.
///
/// | Setting | Default |
/// |---|---|
/// | `error` | 0.1% for filters, 0.81% for HyperLogLog, 1.6% for Theta and the DataSketches layout, 0.01% for Count-Min, at most 0.05% for Top-K, and 1% for a t-digest |
/// | `capacity` | A million |
/// | `items` | Text |
/// | `k` | 10 |
/// | `probability` | 1% |
///
/// Each setter takes a value or an `Option`, so that a binding can pass on what it was given.
///
/// ```
/// use nigh::{Kind, Rows, Spec};
///
/// let spec = Spec::new("bloom".parse::<Kind>()?).capacity(5000);
/// assert_eq!(spec.to_string(), "bloom, error 0.001, capacity 5000");
/// assert_eq!(spec.bytes()?, 9920);
/// let mut seen = spec.build()?;
/// seen.add_rows(Rows::items(&[b"ada", b"ben"]))?;
/// assert!(seen.as_membership().is_some_and(|filter| filter.contains_item(b"ada")));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Spec {
    kind: Kind,
    layout: Layout,
    error: Option<f64>,
    capacity: Option<u64>,
    k: Option<u32>,
    probability: Option<f64>,
    compression: Option<u32>,
    precision: Option<u8>,
    items: Option<ItemRule>,
    seed: Option<u64>,
    value_bits: Option<u32>,
    window: Option<Window>,
    conservative: bool,
    grows: bool,
    refresh: bool,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)+) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: impl Into<Option<$type>>) -> Self {
            Self { $name: $name.into(), ..self }
        }
    )+};
}

impl Spec {
    /// A sketch of this kind, in the native layout and with every default.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            layout: Layout::Native,
            error: None,
            capacity: None,
            k: None,
            probability: None,
            compression: None,
            precision: None,
            items: None,
            seed: None,
            value_bits: None,
            window: None,
            conservative: false,
            grows: false,
            refresh: true,
        }
    }

    setters! {
        /// The error to meet, in the sense that its kind gives to that.
        error: f64,
        /// The distinct items that a filter has room for.
        capacity: u64,
        /// The items that a Top-K lists.
        k: u32,
        /// The chance that a Count-Min's count exceeds its error.
        probability: f64,
        /// The size of a t-digest, instead of its error.
        compression: u32,
        /// The base-2 logarithm of a HyperLogLog's registers, instead of its error.
        precision: u8,
        /// What the items of a Theta sketch or of a DataSketches HyperLogLog are.
        items: ItemRule,
        /// The seed of the hash.
        seed: u64,
        /// The bits of a Bloomier filter's largest value. Only its size depends on this.
        value_bits: u32,
        /// Makes it forget. A recent filter needs one, and other kinds become the panes of a [`Windowed`].
        window: Window,
    }

    /// How it hashes and stores. A Theta sketch is the same in the native and DataSketches layouts.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Whether a Count-Min has [conservative update](crate::CountMin::conservative).
    pub fn conservative(self, conservative: bool) -> Self {
        Self { conservative, ..self }
    }

    /// Whether a cuckoo filter grows when it is full. One of Redis's layout always does.
    pub fn grows(self, grows: bool) -> Self {
        Self { grows, ..self }
    }

    /// Whether adding an item to a recent filter again starts its window anew, as it does by default.
    pub fn refresh(self, refresh: bool) -> Self {
        Self { refresh, ..self }
    }

    /// The kind that was chosen, which with a window is that of the panes.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether the setter of this name applies to its kind and layout.
    pub fn takes(&self, setting: &str) -> bool {
        self.form().is_ok_and(|form| form.settings.contains(&setting))
    }

    /// The error that was chosen, or else the default.
    pub fn target_error(&self) -> f64 {
        self.error.unwrap_or_else(|| (self.recipe().default_error)(self))
    }

    /// The `k` that was chosen, or else the default.
    pub fn target_k(&self) -> u32 {
        self.k.unwrap_or(DEFAULT_K)
    }

    /// The probability that was chosen, or else the default.
    pub fn target_probability(&self) -> f64 {
        self.probability.unwrap_or(DEFAULT_PROBABILITY)
    }

    /// An empty sketch.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a setting that is outside its range
    /// or that [does not apply](ErrorDetail::Setting), and for a Bloomier filter, which needs a
    /// [`collector`](Self::collector). [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is
    /// refused.
    pub fn build(&self) -> Result<Sketch> {
        let sketch = (self.checked()?.build)(self)?;
        match self.window.filter(|_| sketch.window().is_none()) {
            Some(window) => Ok(Windowed::new(sketch, window)?.into()),
            None => Ok(sketch),
        }
    }

    /// The memory that it takes once it is full, and before any growth.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build). The Redis layout is not sized.
    pub fn bytes(&self) -> Result<u64> {
        self.require_sized()?;
        Ok((self.recipe().bytes)(self)?.saturating_mul(self.parts()))
    }

    /// The lowest error for which it stays within `bytes`.
    ///
    /// # Errors
    ///
    /// As [`bytes`](Self::bytes), and if `bytes` is too few.
    pub fn error_within(&self, bytes: u64) -> Result<f64> {
        self.require_sized()?;
        (self.recipe().error_within)(self, bytes / self.parts())
    }

    /// A ring has a pane more than its window, and room for their merge.
    fn parts(&self) -> u64 {
        let ring = self.window.filter(|_| self.kind != Kind::RecentFilter);
        ring.map_or(1, |window| u64::from(window.panes()) + 2)
    }

    fn require_sized(&self) -> Result<()> {
        self.checked()?;
        match self.layout {
            Layout::Native | Layout::DataSketches => Ok(()),
            Layout::Redis => Err(Error::invalid("the Redis layout is not sized beforehand")),
        }
    }

    fn recipe(&self) -> Recipe {
        recipes::of(self.kind)
    }

    fn form(&self) -> Result<Form> {
        let Recipe { native, redis, .. } = self.recipe();
        match self.layout {
            Layout::Native => Ok(native),
            Layout::Redis => redis.ok_or_else(|| {
                Error::invalid(format!("Redis has no {}", self.kind))
                    .with(ErrorDetail::Setting("layout"))
            }),
            Layout::DataSketches => recipes::of_datasketches(self.kind).ok_or_else(|| {
                let message = format!("the DataSketches layout has no {}", self.kind);
                Error::invalid(message).with(ErrorDetail::Setting("layout"))
            }),
        }
    }

    /// A setting that would have no effect is a mistake.
    fn checked(&self) -> Result<Form> {
        let given = [
            ("error", self.error.is_some()),
            ("capacity", self.capacity.is_some()),
            ("k", self.k.is_some()),
            ("probability", self.probability.is_some()),
            ("compression", self.compression.is_some()),
            ("precision", self.precision.is_some()),
            ("items", self.items.is_some()),
            ("seed", self.seed.is_some()),
            ("value_bits", self.value_bits.is_some()),
            ("window", self.window.is_some()),
            ("conservative", self.conservative),
            ("grows", self.grows),
            ("refresh", !self.refresh),
        ];
        let form = self.form()?;
        let is_unsuited = |(name, is_given): &(_, bool)| *is_given && !form.settings.contains(name);
        if let Some((setting, _)) = given.into_iter().find(is_unsuited) {
            let of_layout = match self.layout {
                Layout::Native if self.layout(Layout::DataSketches).takes(setting) => {
                    ", unless its layout is datasketches"
                }
                Layout::Native => "",
                Layout::Redis => " of the Redis layout",
                Layout::DataSketches => " of the DataSketches layout",
            };
            let message = format!("{setting} does not apply to a {}{of_layout}", self.kind);
            return Err(Error::invalid(message).with(ErrorDetail::Setting(setting)));
        }
        if self.error.is_some() && self.compression.is_some() {
            return Err(Error::invalid("give the error or the compression, and not both"));
        }
        if self.error.is_some() && self.precision.is_some() {
            return Err(Error::invalid("give the error or the precision, and not both"));
        }
        Ok(form)
    }

    fn target_capacity(&self) -> u64 {
        self.capacity.unwrap_or(DEFAULT_CAPACITY)
    }

    fn hash_seed(&self) -> u64 {
        self.seed.unwrap_or(DEFAULT_SEED)
    }

    fn own_window(&self) -> Result<Window> {
        self.window.ok_or_else(|| Error::invalid(format!("a {} needs a window", self.kind)))
    }

    fn counter(&self) -> Result<HyperLogLog> {
        self.precision
            .map_or_else(|| HyperLogLog::new(self.target_error()), HyperLogLog::with_precision)
    }

    fn datasketches_counter(&self) -> Result<datasketches::HyperLogLog> {
        match self.precision {
            Some(precision) => datasketches::HyperLogLog::with_precision(precision),
            None => datasketches::HyperLogLog::new(self.target_error()),
        }
    }

    fn digest(&self) -> Result<TDigest> {
        self.compression
            .map_or_else(|| TDigest::new(self.target_error()), TDigest::with_compression)
    }
}

/// Its kind, and each setting that applies, with the defaults filled in.
impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = |is_set: bool| is_set.then(String::new);
        let value = |value: &dyn fmt::Display| Some(format!(" {value}"));
        let settings = [
            (
                "error",
                value(&self.target_error())
                    .filter(|_| self.compression.is_none() && self.precision.is_none()),
            ),
            ("capacity", value(&self.target_capacity())),
            ("k", value(&self.target_k())),
            ("probability", value(&self.target_probability())),
            ("compression", self.compression.and_then(|it| value(&it))),
            ("precision", self.precision.and_then(|it| value(&it))),
            ("items", self.items.and_then(|it| value(&it))),
            ("seed", self.seed.and_then(|it| value(&it))),
            ("window", self.window.and_then(|it| value(&format!("{:?}", it.span())))),
            ("conservative", flag(self.conservative)),
            ("grows", flag(self.grows)),
            ("refresh", value(&"off").filter(|_| !self.refresh)),
        ];
        if self.layout != Layout::Native {
            write!(f, "{} ", self.layout)?;
        }
        write!(f, "{}", self.kind)?;
        let mut shown = settings.iter().filter(|(name, _)| self.takes(name));
        shown.try_for_each(|(name, value)| {
            value.as_ref().map_or(Ok(()), |value| write!(f, ", {name}{value}"))
        })
    }
}
