//! The compiled half of the Python package. It translates objects and columns, and `python/nigh` gives
//! each kind of sketch its class.

mod columns;
mod create;
mod cubes;
mod error;
mod exchange;
mod feed;
mod mapped;
mod objects;
mod profile;
mod rate;
mod run;
mod shared;
mod sketch;
mod threads;

// Strings are borrowed from lists, which takes the interpreter's lock.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::columns::arrow::export_arrow;
    #[pymodule_export]
    use crate::create::{bloomier, create, decode, groups, windowed};
    #[pymodule_export]
    use crate::cubes::{
        ArrowColumn, aggregate, ask_column, combine_columns, groups_to_table, roll_up_groups,
        table_to_groups,
    };
    #[pymodule_export]
    use crate::exchange::{export_column, from_datasketches, import_column};
    #[pymodule_export]
    use crate::feed::moment;
    #[pymodule_export]
    use crate::mapped::Mapped;
    #[pymodule_export]
    use crate::profile::{Profile, ks_distance};
    #[pymodule_export]
    use crate::rate::{rate_advance, rate_limiter, rate_take};
    #[pymodule_export]
    use crate::shared::{after_fork, before_fork};
    #[pymodule_export]
    use crate::sketch::Core;
    #[pymodule_export]
    use crate::threads::{set_threads, threads};

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::sketch::single::define_all(module.py())
    }
}
