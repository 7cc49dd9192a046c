//! What the readers of Apache DataSketches' images share. Each reader lies beside its kind, and
//! `sketch/exchange.rs` chooses among them.

mod fields;
mod signature;
mod values;

pub(crate) use self::fields::Fields;
pub(crate) use self::signature::{Family, not_a_sketch, not_an_image};
pub use self::values::ValueType;
