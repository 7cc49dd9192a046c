/// One array of a filter, as `BF.DEBUG` describes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FilterPart {
    /// The array's size.
    pub bytes: u64,
    /// The bits or buckets that an item has.
    pub hashes: u32,
    /// The width of the hash that they come from.
    pub hash_bits: u32,
    /// The items that it is sized for.
    pub capacity: u64,
    /// The items that it holds.
    pub len: u64,
    /// A false-positive rate.
    pub error: f64,
}
