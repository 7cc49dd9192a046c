//! [`Extend`], for the types that take any item. Those that can be full, and the t-digest, which refuses
//! NaN, have only the calls that give a `Result`.

use crate::{Bloom, CountMin, CountingBloom, HyperLogLog, Theta, TopK, datasketches, redis};

macro_rules! extend {
    ($doc:literal, $finish:expr, $($type:ty),+) => {$(
        #[doc = $doc]
        impl<T: AsRef<[u8]>> Extend<T> for $type {
            fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
                $finish(self.insert_iter(items));
            }
        }
    )+};
}

extend!(
    "It is `insert_iter`.",
    std::convert::identity,
    Bloom,
    CountingBloom,
    CountMin,
    redis::CountMin
);
extend!(
    "It is `insert_iter`, but panics if an item or memory is refused, or a count overflows.",
    or_panic,
    HyperLogLog,
    redis::HyperLogLog,
    datasketches::HyperLogLog,
    Theta,
    TopK,
    redis::TopK
);

fn or_panic<T>(outcome: crate::Result<T>) {
    if let Err(error) = outcome {
        panic!("{error}");
    }
}
